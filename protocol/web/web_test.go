package web

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// start returns a server with the secret "one", and a function that sends it a request with these headers.
func start(t *testing.T) (Server, func(method, path, body string, headers ...string) *http.Response) {
	guard := must(protocol.NewGuard(must(conf.Load(conf.Master, conf.Sources{Env: conf.Env{"FERRO_SECRET": "one"}}))))
	server := Server{Guard: guard, Names: []string{"spark.example"}, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})}
	listener := must(guard.Listen(t.Context(), "127.0.0.1", 0))
	go server.Serve(t.Context(), listener, nil)
	return server, func(method, path, body string, headers ...string) *http.Response {
		request := must(http.NewRequest(method, "http://"+listener.Addr().String()+path, strings.NewReader(body)))
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			if request.Header.Set(name, value); name == "Host" {
				request.Host = value
			}
		}
		response := must(http.DefaultTransport.RoundTrip(request))
		t.Cleanup(func() { response.Body.Close() })
		return response
	}
}

// Rules A6, B8.
func TestWhoIsServed(t *testing.T) {
	server, send := start(t)
	soon := time.Now().Add(time.Hour).Unix()
	for _, c := range []struct {
		want    int
		headers string
	}{
		{200, "A: the same user"},
		{200, "Host: SPARK.example:1"},
		{401, "Authorization: Bearer two"},
		{401, "Host: rebound.example"},
		{200, "Host: rebound.example|Authorization: bearer one"},
		{200, "Host: rebound.example|Cookie: ferro=" + server.pass(soon)},
		{401, "Host: rebound.example|Cookie: ferro=9" + server.pass(soon)},
		{401, "Host: rebound.example|Cookie: ferro=" + server.pass(1)},
		{403, "Origin: http://other.example"},
		{403, "Origin: null"},
		{403, "Sec-Fetch-Site: same-site|Cookie: ferro=" + server.pass(soon)},
		{431, "A: " + strings.Repeat("a", 2*maxHeader)},
	} {
		if got := send("POST", "/", "", strings.Split(c.headers, "|")...).StatusCode; got != c.want {
			t.Errorf("%.80s: got %d, want %d", c.headers, got, c.want)
		}
	}
	if got := send("POST", "/", strings.Repeat("a", MaxBody+1)).StatusCode; got != 413 {
		t.Errorf("a large body: got %d", got)
	}
}

func TestSigningInLeadsOnlyToThisSite(t *testing.T) {
	_, send := start(t)
	signIn := func(secret, next string) *http.Response {
		return send("POST", signInPath, url.Values{"secret": {secret}, "next": {next}}.Encode(), "Content-Type: application/x-www-form-urlencoded")
	}
	if wrong := signIn("two", "/"); wrong.StatusCode != 401 || len(wrong.Cookies()) > 0 {
		t.Errorf("a wrong secret got %v", wrong)
	}
	for next, want := range map[string]string{"/app/?appId=1": "/app/?appId=1", "//other.example": "/", "/\\other.example": "/", "http://other.example": "/"} {
		response := signIn(" one\n", next)
		if cookie := response.Cookies()[0]; response.Header.Get("Location") != want || !cookie.HttpOnly || strings.Contains(cookie.Value, "one") {
			t.Errorf("%s: got %v", next, response.Header)
		}
	}
}
