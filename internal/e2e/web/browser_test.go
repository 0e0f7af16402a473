//go:build linux

package web

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	h "github.com/ferro-launch/ferro/internal/harness"
)

// A browser is one tab of a headless Chromium, which can reach only loopback.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: run the tests with bin/test, which installs it", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*h.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(h.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	h.Must(0, chromedp.Do(b.ctx, steps...))(b.t)
}

func (b browser) visit(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

// evaluate returns what a script gives, as text.
func (b browser) evaluate(script string) string {
	b.t.Helper()
	return fmt.Sprint(h.Must(chromedp.Run(b.ctx, chromedp.Evaluate[any](script, chromedp.EvalAwaitPromise)))(b.t))
}

// until waits for a script to give text, on a page that has loaded.
func (b browser) until(script, text string) {
	b.t.Helper()
	h.Eventually(b.t, fmt.Sprintf("%s gives %q", script, text), func() bool {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState === "complete" ? String(`+script+`) : ""`))
		return err == nil && strings.Contains(got, text) // It fails while the page changes.
	})
}

// sees waits until an element shows text.
func (b browser) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)?.innerText", selector), text)
}

func (b browser) count(selector string) string {
	b.t.Helper()
	return b.evaluate(fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

func (b browser) focus(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf("(e => (e.focus(), e === document.activeElement))(document.querySelector(%q))", selector), "true")
}

// press uses a link or a button, by keyboard.
func (b browser) press(selector string) {
	b.t.Helper()
	b.focus(selector)
	b.keys(kb.Enter)
}

func (b browser) keys(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}
