// Package runjson writes runs in the JSON form that users see: the output of
// --json and of export --format json. Every field written here is a promise to
// their scripts, so what only Retake needs is left out.
//
// The unknown fields of an imported run are written where they stood. One whose
// name is taken by a field of Retake's gets the prefix "original_".
package runjson

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/retake/retake/internal/run"
)

// FileFields is the key in [run.Metadata.Extra] for an object of the unknown
// fields that stood beside "metadata" and "events" in an imported file.
const FileFields = "$file"

// A Source holds the bodies of requests.
type Source interface {
	Blob(context.Context, run.Hash) ([]byte, error)
}

// Write writes a run as an indented {metadata, events}, holding one request in
// memory at a time. Without requests, a model call has only its request_hash.
func Write(ctx context.Context, w io.Writer, m run.Metadata, events []run.Event, src Source, requests bool) error {
	p := printer{w: w}
	p.print("{\n  \"metadata\": ", Metadata(m), "  ")
	var file object
	file.keep(fieldsOf(m.Extra[FileFields]))
	for _, f := range file {
		p.print(",\n  "+string(run.Quote(f.name))+": ", f.value, "  ")
	}
	p.print(",\n  \"events\": [", nil, "")
	separator, end := "\n    ", "]\n}\n"
	for _, e := range events {
		if p.err != nil {
			break
		}
		request, err := requestOf(ctx, e, src)
		if err != nil {
			return fmt.Errorf("write run %s as JSON: event %d: %w", m.ID, e.Number, err)
		}
		p.print(separator, event(e, request, requests, nil), "    ")
		separator, end = ",\n    ", "\n  ]\n}\n"
	}
	if p.print(end, nil, ""); p.err != nil {
		return fmt.Errorf("write run %s as JSON: %w", m.ID, p.err)
	}
	return nil
}

// requestOf returns the body of a model call's request, which is never nil.
func requestOf(ctx context.Context, e run.Event, src Source) ([]byte, error) {
	if err := ctx.Err(); err != nil || e.Exchange == nil || e.Exchange.Request.IsZero() {
		return []byte{}, err
	}
	body, err := src.Blob(ctx, e.Exchange.Request)
	if body == nil {
		body = []byte{}
	}
	return body, err
}

// A printer writes until its first error.
type printer struct {
	w   io.Writer
	buf bytes.Buffer
	err error
}

// print writes text, then value if there is one, with margin before its later lines.
func (p *printer) print(text string, value json.RawMessage, margin string) {
	p.buf.Reset()
	p.buf.WriteString(text)
	if p.err == nil && value != nil {
		p.err = json.Indent(&p.buf, value, margin, "  ")
	}
	if p.err == nil {
		_, p.err = p.w.Write(p.buf.Bytes())
	}
}
