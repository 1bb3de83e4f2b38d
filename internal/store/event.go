package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/run"
)

// MaxRecord bounds an encoded event: a reply of run.MaxBlob, and room for the rest.
const MaxRecord = run.MaxBlob + 16<<20

// EncodeEvent returns an event's blob: a line of JSON, then the bytes that must
// come back exactly. Those are an exchange's response, or a tool call's
// arguments, a NUL and its output.
func EncodeEvent(e run.Event) ([]byte, error) {
	if err := checkEvent(e); err != nil {
		return nil, err
	}
	var tail [3][]byte
	switch {
	case e.Exchange != nil:
		tail[0] = e.Exchange.Response
	case e.Tool != nil:
		tool := *e.Tool
		tail = [3][]byte{tool.Arguments, {0}, tool.Result.Output}
		tool.Arguments, tool.Result.Output = nil, nil
		e.Tool = &tool
	}
	buf := bytes.NewBuffer(make([]byte, 0, 1024+len(tail[0])+len(tail[2])))
	if err := writeLine(buf, &e); err != nil {
		return nil, err
	}
	for _, part := range tail {
		buf.Write(part)
	}
	if buf.Len() > MaxRecord {
		return nil, tooLarge("the event", buf.Len(), MaxRecord)
	}
	return buf.Bytes(), nil
}

// DecodeEvent reads what EncodeEvent wrote. The event shares memory with data.
func DecodeEvent(data []byte) (run.Event, error) {
	e, err := splitEvent(data)
	if err != nil {
		return e, err
	}
	return e, checkEvent(e)
}

// splitEvent is DecodeEvent for a stored blob. That was checked as it was
// written, so a tool's output, which may be large, need not be parsed again.
func splitEvent(data []byte) (run.Event, error) {
	var e run.Event
	line, tail, _ := bytes.Cut(data, []byte{'\n'})
	if err := json.Unmarshal(line, &e); err != nil {
		return run.Event{}, fmt.Errorf("not an event: %w", err)
	}
	switch {
	case e.Exchange != nil:
		e.Exchange.Response = section(tail)
	case e.Tool != nil:
		arguments, output, _ := bytes.Cut(tail, []byte{0})
		e.Tool.Arguments, e.Tool.Result.Output = section(arguments), section(output)
	case len(tail) > 0:
		return run.Event{}, fmt.Errorf("an event of type %q has stray bytes after it", e.Type)
	}
	return e, checkPayload(e)
}

// section returns b so that appending to it copies, or nil if it is empty.
func section(b []byte) []byte {
	if len(b) == 0 {
		return nil
	}
	return b[:len(b):len(b)]
}

func checkEvent(e run.Event) error {
	if e.Tool != nil && (!emptyOrJSON(e.Tool.Arguments) || !emptyOrJSON(e.Tool.Result.Output)) {
		return errors.New("the tool call's arguments or output are not JSON")
	}
	return checkPayload(e)
}

func checkPayload(e run.Event) error {
	if (e.Exchange != nil) != (e.Type == run.TypeLLMCall) || (e.Tool != nil) != (e.Type == run.TypeToolCall) ||
		(e.Decision != nil) != (e.Type == run.TypeDecision) || (e.Runtime != nil) != (e.Type == run.TypeRuntime) ||
		e.Exchange == nil && e.Tool == nil && e.Decision == nil && e.Runtime == nil {
		return fmt.Errorf("the event's payload does not fit its type %.40q", e.Type)
	}
	return nil
}

func emptyOrJSON(b []byte) bool {
	return len(b) == 0 || jsontext.Value(b).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("%s has %d bytes, and the limit is %d MiB", what, size, limit>>20)
}
