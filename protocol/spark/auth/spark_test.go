package auth

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol/spark"
)

const (
	crypto = "spark.network.crypto.enabled=true"
	v2     = " spark.network.crypto.authEngineVersion=2"
	gcm    = " spark.network.crypto.cipher=AES/GCM/NoPadding"
)

var settings = map[Mode]string{SASL: "", CTR1: crypto, CTR2: crypto + v2, GCM1: crypto + gcm, GCM2: crypto + gcm + v2}

// A jvm runs one command of testdata/Peer.java, and returns its output.
type jvm func(words ...string) string

func startJVM(t *testing.T, release string) jvm {
	cmd := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-Dlog4j2.configurationFile=testdata/log4j2.properties", "-cp", h.Spark(t, release)+"/jars/*", "testdata/Peer.java")
	var log bytes.Buffer
	cmd.Stderr = &log
	in, out := h.Must(cmd.StdinPipe())(t), bufio.NewScanner(h.Must(cmd.StdoutPipe())(t))
	h.Must(0, cmd.Start())(t)
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Log(&log)
		}
	})
	return func(words ...string) string {
		if fmt.Fprintln(in, strings.Join(words, " ")); !out.Scan() {
			t.Fatal("the JVM ended")
		}
		return out.Text()
	}
}

// dial has the JVM send requests to Accept, and returns what each side made of it.
func (run jvm) dial(t *testing.T, count int, jvms, ours, settings string) (string, outcome) {
	listener := h.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	accepted := make(chan outcome, 1)
	go func() {
		if conn, err := listener.Accept(); err != nil {
			accepted <- outcome{err: err}
		} else {
			accepted <- <-echo(patient(t, conn), ours)
		}
	}()
	said := run(fmt.Sprintf("dial:%d:%d", listener.Addr().(*net.TCPAddr).Port, count), jvms, settings)
	listener.Close()
	return said, <-accepted
}

// serve returns a connection to a new server in the JVM.
func (run jvm) serve(t *testing.T, secret, settings string) net.Conn {
	return patient(t, h.Must(net.Dial("tcp", "127.0.0.1:"+run("serve", secret, settings)))(t))
}

func (run jvm) checkBothWays(t *testing.T, mode Mode, secret string) {
	count := 3
	if mode.isGCM() {
		count = 1 // These releases decrypt no second message.
	}
	if said, got := run.dial(t, count, secret, secret, settings[mode]); said != "ok" || got != (outcome{mode, nil}) {
		t.Errorf("%s, secret %q: accepted as %v, and the JVM said %s", mode, secret, got, said)
	}
	conn, err := Dial(run.serve(t, secret, settings[mode]), secret, mode)
	if err != nil {
		t.Fatalf("%s, secret %q: %v", mode, secret, err)
	}
	for id := range int64(count) {
		frame := request(id, random(100_000))
		h.Must(conn.Write(frame.Bytes()))(t)
		if got, err := spark.ReadFrame(conn, 1<<20); err != nil || !bytes.Equal(got.Body, frame.Body) {
			t.Fatalf("%s: the JVM's echo differs: %v", mode, err)
		}
	}
}

func (run jvm) checkRefusals(t *testing.T) {
	for _, try := range []struct {
		secret, settings string
		reason           error
	}{
		{"another-secret", "", errWrongSecret},
		{"another-secret", crypto, errWrongSecret},
		{"another-secret", crypto + " spark.network.crypto.saslFallback=false", errWrongSecret},
		{secret, "spark.authenticate.enableSaslEncryption=true", errSASLEncryption},
	} {
		said, got := run.dial(t, 1, try.secret, secret, try.settings)
		if !strings.Contains(said, "Ferro: "+try.reason.Error()) || !errors.Is(got.err, try.reason) {
			t.Errorf("%v: accepted as %v, and the JVM said %s", try, got, said)
		}
	}
	for _, mode := range []Mode{SASL, CTR1} {
		if _, err := Dial(run.serve(t, "another-secret", settings[mode]), secret, mode); err == nil {
			t.Errorf("%s: dialled a JVM that has another secret", mode)
		}
	}
	if _, err := Dial(run.serve(t, secret, "spark.network.sasl.serverAlwaysEncrypt=true"), secret, SASL); !errors.Is(err, errSASLEncryption) {
		t.Errorf("dialling a JVM that always encrypts: %v", err)
	}
}

func TestAgainstSpark(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a JVM for each release")
	}
	for _, release := range h.Supported {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			run := startJVM(t, release)
			for _, mode := range modes {
				run.checkBothWays(t, mode, "sécret-🔑")
			}
			for _, length := range []int{55, 57, 58, 113, 114, 256} { // around base64's line ends
				run.checkBothWays(t, SASL, strings.Repeat("s", length))
			}
			run.checkRefusals(t)
		})
	}
}
