package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/retake/retake/internal/run"
)

// A tally is the part of a run's metadata that events change. It is written
// with every append, so that the rest, which may be large, need not be.
type tally struct {
	Totals run.Totals `json:"totals"`
	Meter  run.Meter  `json:"meter,omitzero"`
	Goal   string     `json:"goal,omitempty"`
	Model  string     `json:"model,omitempty"`
}

// metadata decodes the record as it stands now.
func (r Record) metadata() (run.Metadata, error) {
	var m run.Metadata
	if err := unseal(r.Metadata, &m); err != nil {
		return m, fmt.Errorf("metadata is damaged: %w", err)
	}
	if r.Tally != nil {
		var t tally
		if err := unseal(r.Tally, &t); err != nil {
			return m, fmt.Errorf("totals are damaged: %w", err)
		}
		m.Totals, m.Meter, m.Goal, m.Model = t.Totals, t.Meter, t.Goal, t.Model
	}
	if m.Status == run.StatusRunning && !r.Live {
		m.Status = run.StatusInterrupted
	}
	return m, nil
}

// describe is metadata for lists and look-ups: a damaged run shows as failed,
// so that it hides no other and can be removed.
func (r Record) describe() run.Metadata {
	m, err := r.metadata()
	if err != nil {
		return run.Metadata{ID: r.ID, Status: run.StatusFailed, Error: err.Error()}
	}
	return m
}

// seal returns v as JSON with a checksum, for what has no hash to be checked by.
func seal(v any) ([]byte, error) {
	var buf bytes.Buffer
	if err := writeLine(&buf, v); err != nil {
		return nil, err
	}
	return binary.BigEndian.AppendUint32(buf.Bytes(), crc32.ChecksumIEEE(buf.Bytes())), nil
}

func unseal(data []byte, v any) error {
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return errors.New("wrong checksum")
	}
	return json.Unmarshal(data[:end], v)
}

// writeLine writes v as one line of JSON, leaving '<', '>' and '&' as they are.
func writeLine(buf *bytes.Buffer, v any) error {
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}

// clone returns a copy of m that shares no memory with it.
func clone(m run.Metadata) (run.Metadata, error) {
	var c run.Metadata
	sealed, err := seal(m)
	if err == nil {
		err = unseal(sealed, &c)
	}
	return c, err
}
