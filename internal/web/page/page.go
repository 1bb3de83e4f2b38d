// Package page renders the debugger: the list of runs, a run, a comparison of
// two, the same as one offline file, and the workspaces with their memory.
//
// A page arrives whole for what is on the screen, and leaves the rest as parts:
// elements with a data-part address, which the script swaps for the HTML there
// when they come into view. So the cost of a page does not grow with its run.
// Parts are no API; the pages' forms use the JSON API of package web.
package page

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/retake/retake/internal/engine"
)

// Options say what the server allows, so that pages offer no more.
type Options struct {
	ReadOnly bool
	// Commands is set if a wrapped command may be run again.
	Commands bool
	// Public is set if anyone may read, with no token.
	Public     bool
	Workspaces *engine.Workspaces
}

// Pages serves the pages of one engine's store.
type Pages struct {
	engine  *engine.Engine
	options Options
}

// New returns the pages of e's store.
func New(e *engine.Engine, o Options) *Pages { return &Pages{engine: e, options: o} }

// Register adds the pages, their parts and assets, and a page for every other path.
func (p *Pages) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", p.whole(p.listPage))
	mux.HandleFunc("GET /runs/{id}", p.whole(p.scenePage))
	mux.HandleFunc("GET /compare", p.compare)
	mux.HandleFunc("GET /workspaces", p.whole(p.workspacesPage))
	mux.HandleFunc("GET /workspaces/{key}", p.onWorkspace(p.deskPage))
	mux.HandleFunc("GET /workspaces/{key}/memory", p.onWorkspace(p.reviewPage))
	mux.HandleFunc("GET /parts/list", p.part(p.listPart))
	mux.HandleFunc("GET /parts/runs/{id}/{part}", p.part(p.scenePart))
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	mux.HandleFunc("GET /favicon.ico", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, assets().Icon.Address, http.StatusFound)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		p.Problem(w, r, http.StatusNotFound, "No such page", "There is nothing at "+r.URL.Path+".")
	})
}

// A document is a whole page.
type document struct {
	status int
	Title  string
	// Body names the template that shows Data.
	Body string
	Data any
	// Offline is set for a file, which has its assets within it.
	Offline  bool
	ReadOnly bool
	// Workspaces is set if there is one to lead to.
	Workspaces bool
}

// A fragment is a template's name with its data.
type fragment struct {
	name string
	data any
}

func (p *Pages) whole(build func(*http.Request) (document, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		d, err := build(r)
		if err != nil {
			d = p.explain(r, err)
		}
		d.Workspaces = p.options.Workspaces.Any(r.Context())
		p.send(w, d)
	}
}

func (p *Pages) part(build func(*http.Request) (fragment, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		f, err := build(r)
		if err != nil {
			http.Error(w, err.Error(), statusOf(err))
			return
		}
		write(w, http.StatusOK, f)
	}
}

func (p *Pages) send(w http.ResponseWriter, d document) {
	d.ReadOnly = p.options.ReadOnly
	write(w, max(d.status, http.StatusOK), fragment{"document", d})
}

func write(w http.ResponseWriter, status int, f fragment) {
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, f.name, f.data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(html.Bytes()) // the browser has gone
}

// A badRequest is a fault in a page's address.
type badRequest struct{ error }

func statusOf(err error) int {
	const clientClosed = 499 // nginx's code, which logs know
	_, bad := errors.AsType[badRequest](err)
	switch {
	case bad:
		return http.StatusBadRequest
	case errors.Is(err, engine.ErrNotFound), errors.Is(err, engine.ErrAmbiguous):
		return http.StatusNotFound
	case errors.Is(err, ErrWithheld):
		return http.StatusForbidden
	case errors.Is(err, context.Canceled):
		return clientClosed
	}
	return http.StatusInternalServerError
}
