package web

import (
	"cmp"
	"mime"
	"net/http"

	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/web/page"
)

func (a *api) export(w http.ResponseWriter, r *http.Request) error {
	ctx, q := r.Context(), r.URL.Query()
	format, with := cmp.Or(q.Get("format"), "archive"), q.Get("with")
	alone, err := truth(r, "alone")
	switch {
	case err != nil:
		return err
	case format != "archive" && format != "json" && format != "html":
		return badRequest("format is html, archive or json, not %.40q", format)
	case with != "" && (alone || format != "html"):
		return badRequest("with asks for a comparison, which needs format=html and cannot be alone")
	}
	first, second, err := a.engine.Sides(ctx, r.PathValue("id"), with, alone || format != "html")
	if err != nil {
		return err
	}
	if err = a.options.CheckPair(first, second, with); format == "archive" {
		err = a.options.CheckWhole(first)
	}
	if err != nil {
		return err
	}
	id := cmp.Or(second, first).Metadata.ID
	d := &download{w: w}
	var whole engine.Run
	switch format {
	case "html":
		d.name, d.contentType = id+".html", "text/html; charset=utf-8"
		err = page.Export(ctx, d, a.engine, first, second)
	case "json":
		d.name, d.contentType = id+".json", "application/json"
		if whole, err = a.engine.Load(ctx, id); err == nil {
			err = a.engine.WriteJSON(ctx, d, whole, true)
		}
	default:
		d.name, d.contentType = id+".retake", "application/octet-stream"
		err = a.engine.WriteArchive(ctx, d, engine.Run{Metadata: first.Metadata})
	}
	if err != nil && d.begun {
		a.logFailure(r, err)
		panic(http.ErrAbortHandler) // or half a file would pass for a whole one
	}
	return err
}

// A download sends its headers with its first bytes, so that an earlier error is still JSON.
type download struct {
	w                 http.ResponseWriter
	name, contentType string
	begun             bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.begun {
		d.begun = true
		setInert(d.w.Header(), d.contentType)
		d.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": d.name}))
	}
	return d.w.Write(p)
}
