package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
)

const (
	// maxPageBytes ends a page of events early. The event that passes it is still whole.
	maxPageBytes = 8 << 20
	// readBatch is how many events are read at a time, since each may be large.
	readBatch = 25
)

type eventPage struct {
	Events []json.RawMessage `json:"events"`
	Total  int               `json:"total"`
	Next   int               `json:"next,omitempty"`
}

func (a *api) events(w http.ResponseWriter, r *http.Request, v *engine.View) error {
	q := r.URL.Query()
	next, badFrom := number("from", q.Get("from"), 1, 1, maxPlace)
	limit, badLimit := number("limit", q.Get("limit"), defaultLimit, 1, maxLimit)
	if err := cmp.Or(badFrom, badLimit); err != nil {
		return err
	}
	page := eventPage{Events: []json.RawMessage{}, Total: v.Metadata.Totals.Events}
	var batch []run.Event
	for size, end := 0, next+limit; next < end && size < maxPageBytes; next++ {
		if len(batch) == 0 {
			var err error
			if batch, err = v.Events(r.Context(), next, min(readBatch, end-next)); err != nil {
				return err
			} else if len(batch) == 0 {
				break
			}
		}
		event := a.eventJSON(batch[0], nil)
		page.Events, size, batch = append(page.Events, event), size+len(event), batch[1:]
	}
	if next <= page.Total {
		page.Next = next
	}
	return reply(w, page)
}

func (a *api) event(w http.ResponseWriter, r *http.Request, v *engine.View, event run.Event) error {
	request, err := v.Request(r.Context(), event)
	if err != nil {
		return err
	}
	return reply(w, a.eventJSON(event, request))
}

func (a *api) raw(w http.ResponseWriter, r *http.Request, v *engine.View, event run.Event) (err error) {
	var data []byte
	switch part := r.PathValue("part"); {
	case part == "request" && event.Exchange != nil:
		if data, err = v.Request(r.Context(), event); err != nil {
			return err
		}
	case part == "response" && event.Exchange != nil:
		data = event.Exchange.Response
	case part == "result" && event.Tool != nil:
		data = []byte(event.Tool.Result.Text())
	default:
		return failf(http.StatusNotFound, "event %d is of type %s, and has no raw %.40q: an llm_call has a request and a response, and a tool_call a result",
			event.Number, event.Type, part)
	}
	serveBytes(w, r, data)
	return nil
}

// serveBytes answers with recorded bytes, which no browser may take for a page or a script.
func serveBytes(w http.ResponseWriter, r *http.Request, data []byte) {
	contentType := "application/octet-stream"
	if utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		contentType = "text/plain; charset=utf-8"
	}
	setInert(w.Header(), contentType)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

func setInert(h http.Header, contentType string) {
	h.Set("Content-Type", contentType)
	h.Set("Content-Security-Policy", contentPolicy+"; sandbox")
}
