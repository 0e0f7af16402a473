package web

import (
	"crypto/hmac"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ferro-launch/ferro/internal/page"
)

const (
	signInPath = "/sign-in"
	cookieName = "ferro"
	cookieLife = 12 * time.Hour
)

//go:embed signin.html
var signInText string

var signInPage = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"style": page.Style}).Parse(signInText))
})

// AskToSignIn answers a browser with the form, which leads back to the page that it asked for.
func AskToSignIn(w http.ResponseWriter, r *http.Request, problem string) {
	next := r.URL.RequestURI()
	if r.Method != http.MethodGet {
		next = r.PostFormValue("next")
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	_ = signInPage().Execute(w, map[string]string{"Next": next, "Problem": problem}) // It fails only when the reader has gone.
}

// pass returns a cookie's value, which shows that its holder knew the secret, and is good until a time.
func (s Server) pass(until int64) string {
	mac := hmac.New(sha256.New, []byte(s.Guard.Secret()))
	fmt.Fprint(mac, "ferro cookie ", until)
	return fmt.Sprintf("%d.%x", until, mac.Sum(nil))
}

func (s Server) signIn(w http.ResponseWriter, r *http.Request, encrypted bool) {
	if !s.Guard.IsSecret(strings.TrimSpace(r.PostFormValue("secret"))) {
		w.Header().Set("Connection", "close")
		AskToSignIn(w, r, "That is not this cluster's secret.")
		return
	}
	until := time.Now().Add(cookieLife)
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: s.pass(until.Unix()), Path: "/", Expires: until, HttpOnly: true, Secure: encrypted, SameSite: http.SameSiteLaxMode})
	next := r.PostFormValue("next")
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsAny(next, "\\\t\r\n") { // Those would lead to another site.
		next = "/"
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (s Server) signedIn(r *http.Request) bool {
	cookie, err := r.Cookie(cookieName)
	if err != nil || s.Guard.Secret() == "" {
		return false
	}
	text, _, _ := strings.Cut(cookie.Value, ".")
	until, _ := strconv.ParseInt(text, 10, 64)
	return until > time.Now().Unix() && hmac.Equal([]byte(cookie.Value), []byte(s.pass(until)))
}
