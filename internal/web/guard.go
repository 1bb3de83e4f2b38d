package web

import (
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

const (
	// A client has writeTimeout to take each write, and a second more for every
	// slowestRate bytes of it. A deadline for the whole answer would cut streams.
	writeTimeout = time.Minute
	slowestRate  = 16 << 10
)

// A guard is what every request passes.
type guard struct {
	hosts hosts
	log   func(string)
}

// watch sets the headers of every answer, and turns a panic into a 500.
func (g guard) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(inner http.ResponseWriter, r *http.Request) {
		w := &answer{ResponseWriter: inner}
		secure(w.Header())
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
				g.log(fmt.Sprintf("%s %s: panic: %v\n%s", r.Method, r.URL.EscapedPath(), cause, debug.Stack()))
			}
			if w.begun { // only a broken connection tells the client that it has not all
				panic(http.ErrAbortHandler)
			}
			clear(w.Header())
			secure(w.Header())
			refuse(w, r, http.StatusInternalServerError, "a fault in Retake stopped this request; the server's output has the details")
		}()
		next.ServeHTTP(w, r)
	})
}

func secure(h http.Header) {
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin") // under no-referrer, a form's Origin is "null"
	h.Set("Cache-Control", "no-store")
}

// admit refuses requests for another host, and those that another site made a browser send.
func (g guard) admit(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.hosts.check(r); err != nil {
			refuse(w, r, http.StatusForbidden, err.Error())
		} else if origins.Check(r) != nil {
			refuse(w, r, http.StatusForbidden, "this request comes from a page of another site, which may change nothing here")
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// refuse answers in JSON for the API, and else in plain text, which needs no asset.
func refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	if isAPI(r) {
		writeJSON(w, status, problem{Error: message})
		return
	}
	http.Error(w, message, status)
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path+"/", "/api/") }

// An answer knows whether it has begun, and gives up on a client that stops reading.
type answer struct {
	http.ResponseWriter
	begun bool
}

func (a *answer) WriteHeader(status int) {
	a.begun = true
	a.ResponseWriter.WriteHeader(status)
}

func (a *answer) Write(p []byte) (int, error) {
	a.begun = true
	deadline := time.Now().Add(writeTimeout + time.Duration(len(p)/slowestRate)*time.Second)
	_ = http.NewResponseController(a.ResponseWriter).SetWriteDeadline(deadline) // if the connection is gone, Write says so
	return a.ResponseWriter.Write(p)
}

// Unwrap is for [http.ResponseController].
func (a *answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }
