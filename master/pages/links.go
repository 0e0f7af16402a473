package pages

import (
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/ferro-launch/ferro/protocol"
)

// jobPath returns the page of a submission or an application. An application's is where Spark has it.
func jobPath(id string) string {
	if strings.HasPrefix(id, "app-") {
		return "/app/?appId=" + url.QueryEscape(id)
	}
	return "/submissions/" + url.PathEscape(id)
}

func logPath(a *protocol.Attempt) string {
	return fmt.Sprintf("/logs/%s/%d", url.PathEscape(a.Owner), a.Id)
}

// workerURL returns a worker's own page, or "".
func workerURL(w *protocol.Worker) string {
	if w.WebPort == 0 {
		return ""
	}
	return "http://" + net.JoinHostPort(strings.Trim(w.Host, "[]"), fmt.Sprint(w.WebPort))
}

// driverURL returns the page of an application's driver, or "" if that has stopped, or gave no address on the web.
func driverURL(a *protocol.Application) string {
	parsed, err := url.Parse(a.UiUrl)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || a.State >= protocol.Application_STOPPING {
		return ""
	}
	return parsed.String()
}
