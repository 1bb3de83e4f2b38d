package wire

import (
	"bytes"
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

const (
	byteOrderMark = "\ufeff"
	dataField     = "data:"
)

// isEventStream reports whether body starts as server-sent events do. Servers
// get Content-Type wrong too often for it to decide.
func isEventStream(body string) bool {
	body = strings.TrimLeft(body, byteOrderMark+" \r\n")
	for _, start := range []string{dataField, "event:", ":", "id:", "retry:"} {
		if strings.HasPrefix(body, start) {
			return true
		}
	}
	return false
}

// streamEvents yields the JSON object of each event in a stream, with its
// Index counted from the start of body. An object that is cut short is left out.
func streamEvents(body string) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		var brackets bracketCount
		start, first := -1, 0 // where the event's data starts, and where its first line ends
		for at, line := range streamLines(body) {
			data, isData := strings.CutPrefix(line, dataField)
			if line == "" {
				start = -1
			}
			if !isData {
				continue
			}
			end := at + len(line)
			if start < 0 {
				start, first, brackets = at+len(dataField), end, bracketCount{}
			}
			if countBrackets(&brackets, data); brackets.depth > 0 {
				continue
			}
			if end > first {
				data = body[start:first] + dataInPlace(body[first:end])
			}
			v := gjson.Parse(data)
			v.Index += start
			if start = -1; v.IsObject() && !yield(v) {
				return
			}
		}
	}
}

// dataInPlace turns all of lines but their data into spaces, so that offsets hold.
func dataInPlace(lines string) string {
	out := bytes.Repeat([]byte{' '}, len(lines))
	for at, line := range streamLines(lines) {
		if data, ok := strings.CutPrefix(line, dataField); ok {
			copy(out[at+len(dataField):], data)
		}
	}
	return string(out)
}

// streamLines yields each line and its offset. Lines end in LF, CRLF or CR.
func streamLines(body string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		at := len(body) - len(strings.TrimPrefix(body, byteOrderMark))
		for long := range strings.Lines(body[at:]) {
			next := at + len(long)
			for line := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSuffix(long, "\n"), "\r"), "\r") {
				if !yield(at, line) {
					return
				}
				at += len(line) + 1
			}
			at = next
		}
	}
}

// An Ending says how near a streamed reply is to its end.
type Ending int

// The endings, in the order in which a stream passes through them.
const (
	// Open means that the agent cannot yet take the reply for finished.
	Open Ending = iota
	// Closing means that the agent may act on the reply once it sees these
	// bytes, though more may follow, such as the token counts.
	Closing
	// Closed means that the final event has come, with its blank line.
	Closed
)

// A StreamWatcher follows a streamed reply as it arrives. Set Format before use.
type StreamWatcher struct {
	Format run.Format

	ending Ending
	final  bool // the event being read is the last

	line          []byte // the part of a line that earlier chunks held
	afterCR, crlf bool   // the last byte was CR; lines have ended in CRLF
	blank         bool   // the last line was blank

	data     []byte // the data of an event that spans lines
	brackets bracketCount
}

// Feed takes the stream's next bytes, cut anywhere, and returns how far the
// stream has come. It reports Closing as soon as the data line that shows it ends.
func (w *StreamWatcher) Feed(chunk []byte) Ending {
	for len(chunk) > 0 && w.ending != Closed {
		if w.afterCR && chunk[0] == '\n' {
			w.afterCR, w.crlf, chunk = false, true, chunk[1:]
		} else {
			end := bytes.IndexAny(chunk, "\r\n")
			if end < 0 {
				w.line, w.afterCR = append(w.line, chunk...), false
				break
			}
			line := chunk[:end]
			if len(w.line) > 0 {
				w.line = append(w.line, line...)
				line, w.line = w.line, w.line[:0]
			}
			w.readLine(line)
			w.afterCR, chunk = chunk[end] == '\r', chunk[end+1:]
		}
		if awaitsLF := w.afterCR && w.crlf; w.final && w.blank && !awaitsLF {
			w.ending = Closed
		}
	}
	return w.ending
}

func (w *StreamWatcher) readLine(line []byte) {
	w.blank = len(line) == 0
	if data, ok := bytes.CutPrefix(bytes.TrimPrefix(line, []byte(byteOrderMark)), []byte(dataField)); ok {
		w.data = append(w.data, data...)
		if countBrackets(&w.brackets, data); w.brackets.depth > 0 {
			return
		}
		if ending := endingAfter(w.Format, bytes.TrimSpace(w.data)); ending != Open {
			w.ending, w.final = Closing, w.final || ending == Closed
		}
	} else if !w.blank {
		if name, ok := bytes.CutPrefix(line, []byte("event:")); ok && string(bytes.TrimSpace(name)) == "error" {
			w.ending, w.final = Closing, true
		}
		return
	}
	w.data, w.brackets = w.data[:0], bracketCount{}
}

// endingAfter returns how far a stream has come once an event with this data is whole.
func endingAfter(f run.Format, data []byte) Ending {
	if string(data) == "[DONE]" {
		return Closed
	}
	v := gjson.ParseBytes(data)
	switch v.Get("type").Str {
	case "message_stop", "response.completed", "response.failed", "response.incomplete", "error":
		return Closed
	case "message_delta":
		if v.Get("delta.stop_reason").Str != "" {
			return Closing
		}
	}
	if f == run.FormatMessages {
		return Open
	}
	if errorText(v.Get("error")) != "" {
		return Closed
	}
	for choice := range elementsOf(v.Get("choices")) {
		if choice.Get("finish_reason").Str != "" {
			return Closing
		}
	}
	return Open
}
