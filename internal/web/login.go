package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/retake/retake/internal/web/page"
)

const (
	// minToken is the length of the shortest token. Nothing slows a guesser down but that.
	minToken = 16
	// maxLogin bounds the sign-in form, in bytes.
	maxLogin = 64 << 10
	// cookieAge is how long a browser stays signed in, in seconds.
	cookieAge = 30 * 24 * 60 * 60
)

func checkToken(token string) error {
	if token != "" && len(token) < minToken {
		return fmt.Errorf("RETAKE_TOKEN is too short to be safe: it needs %d characters or more, as from openssl rand -hex 16", minToken)
	}
	return nil
}

// A login lets in those who know the token.
type login struct {
	token string
	pages *page.Pages
}

// sign returns a digest under a token. Digests are compared in place of tokens, so
// that not even a length shows, and a cookie holds one in place of the token.
func sign(token, purpose string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil))
}

func (l login) isToken(given string) bool {
	return hmac.Equal([]byte(sign(strings.TrimSpace(given), "token")), []byte(sign(l.token, "token")))
}

// cookie is named after the token, since a browser shares cookies among a host's ports.
func (l login) cookie() *http.Cookie {
	return &http.Cookie{
		Name: "retake_" + sign(l.token, "name")[:8], Value: sign(l.token, "cookie"),
		Path: "/", MaxAge: cookieAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
}

func (l login) knows(r *http.Request) bool {
	if scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") && l.isToken(given) {
		return true
	}
	want := l.cookie()
	got, err := r.Cookie(want.Name)
	return err == nil && hmac.Equal([]byte(got.Value), []byte(want.Value))
}

// protect asks for the token, if there is one, on all routes but those of the sign-in page.
func (l login) protect(routes http.Handler) http.Handler {
	if l.token == "" {
		return routes
	}
	mux := http.NewServeMux()
	mux.Handle("GET /assets/{name}", routes)
	mux.Handle("GET /favicon.ico", routes)
	mux.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) { l.pages.SignIn(w, r, http.StatusOK, "") })
	mux.HandleFunc("POST /login", l.signIn)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if l.knows(r) {
			routes.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="retake"`)
		if isAPI(r) {
			refuse(w, r, http.StatusUnauthorized, "this server needs its RETAKE_TOKEN: send it as Authorization: Bearer TOKEN, or reload the page to sign in")
		} else {
			l.pages.SignIn(w, r, http.StatusUnauthorized, "")
		}
	})
	return mux
}

func (l login) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxLogin)
	if !l.isToken(r.PostFormValue("token")) {
		l.pages.SignIn(w, r, http.StatusUnauthorized, "That is not this server's token.")
		return
	}
	cookie := l.cookie()
	cookie.Secure = r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(r.Header.Get("Origin"), "https://")
	http.SetCookie(w, cookie)
	// Unlike http.Redirect, this leaves the address as it was checked.
	w.Header().Set("Location", ownAddress(r.PostFormValue("next")))
	w.WriteHeader(http.StatusSeeOther)
}

// ownAddress returns next if every browser takes it for a path on this server, and else the list's.
func ownAddress(next string) string {
	_, err := url.ParseRequestURI(next)
	odd := func(r rune) bool { return r == '\\' || r <= ' ' || r >= unicode.MaxASCII }
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsFunc(next, odd) {
		return "/"
	}
	return next
}
