package price

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/retake/retake/internal/textfile"
)

const (
	// maxFile bounds a file of prices, in bytes. It has room for some 25,000 models.
	maxFile = 4 << 20
	// maxRate is far above any price, and keeps every sum finite.
	maxRate = 1e6

	example = `{"models": {"NAME": {"input": 3, "output": 15}}}`
	keys    = "input, output, cache_read, cache_write, cache_write_long, web_search, aliases and long, which holds above and its own rates"
)

// A file is a table as it is written.
type file struct {
	Date   string                     `json:"date"`
	Models map[string]json.RawMessage `json:"models"`
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	} else if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fmt.Errorf("it must be a file of at most %d MiB", maxFile>>20)
	}
	data, err := os.ReadFile(path)
	return []byte(textfile.Decode(data)), err
}

// add puts a file's models in the table, in place of any with the same names.
func (t *Table) add(data []byte) (file, error) {
	var f file
	if err := checkSyntax(data); err != nil {
		return f, err
	}
	if err := decode(data, &f); err != nil {
		return f, fmt.Errorf("%w; write %s", err, example)
	}
	if f.Models == nil {
		return f, errors.New(`there is no "models"; write ` + example)
	}
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(f.Models)) {
		m, err := readModel(f.Models[name])
		if err != nil {
			return f, fmt.Errorf("model %q: %w", name, err)
		}
		names := []string{name}
		if m != nil {
			names = append(names, m.Aliases...)
		}
		for _, n := range names {
			if n = bare(n); n == "" || n != strings.TrimSpace(n) {
				return f, fmt.Errorf("model %q: the name %q is empty or has space around it", name, n)
			}
			if owner, taken := owners[n]; taken {
				return f, fmt.Errorf("model %q: %q is already priced as %q; keep one", name, n, owner)
			}
			owners[n], t.aliases[n] = name, bare(name)
			delete(t.models, n)
		}
		t.models[bare(name)] = m
	}
	return f, nil
}

// checkSyntax says on which line data is not one JSON value, or repeats a key.
func checkSyntax(data []byte) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return errors.New("it is empty; write " + example)
	}
	err := new(jsontext.Value(bytes.Clone(data))).Format()
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	line := 1 + bytes.Count(data[:min(syntax.ByteOffset, int64(len(data)))], []byte("\n"))
	if path := slices.Collect(syntax.JSONPointer.Tokens()); len(path) > 1 && path[0] == "models" {
		return fmt.Errorf("line %d, model %q: %w", line, path[1], syntax.Err)
	}
	return fmt.Errorf("line %d: %w", line, syntax.Err)
}

// decode is json.Unmarshal that refuses unknown keys, with errors in a user's words.
func decode(data []byte, v any) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	err := dec.Decode(v)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		subject := cmp.Or(strings.ReplaceAll(mismatch.Field, "rates.", ""), "it")
		want := map[reflect.Kind]string{reflect.Float64: "a number", reflect.Int64: "a whole number", reflect.String: "text", reflect.Slice: "an array"}
		return fmt.Errorf("%s must be %s, not a JSON %s", subject, cmp.Or(want[mismatch.Type.Kind()], "an object"), mismatch.Value)
	}
	if err != nil {
		return errors.New(strings.Replace(err.Error(), "json: unknown field", "unknown key", 1))
	}
	return nil
}

// readModel returns nil for null, which withdraws a model's price.
func readModel(data []byte) (*model, error) {
	var m *model
	switch err := decode(data, &m); {
	case err != nil:
		return nil, fmt.Errorf("%w (the keys are %s)", err, keys)
	case m == nil:
		return nil, nil
	case m.Input == nil || m.Output == nil:
		return nil, errors.New("give both input and output, in dollars for a million tokens")
	case m.Long == nil:
		return m, cmp.Or(m.check(""), checkRate("web_search", m.WebSearch))
	case m.Long.Above <= 0:
		return nil, errors.New("long.above must be the number of input tokens above which its rates apply")
	}
	return m, cmp.Or(m.check(""), checkRate("web_search", m.WebSearch), m.Long.check("long."))
}

func (r rates) check(prefix string) error {
	return cmp.Or(
		checkRate(prefix+"input", r.Input), checkRate(prefix+"output", r.Output), checkRate(prefix+"cache_read", r.CacheRead),
		checkRate(prefix+"cache_write", r.CacheWrite), checkRate(prefix+"cache_write_long", r.CacheWriteLong),
	)
}

func checkRate(key string, rate *float64) error {
	if rate != nil && (*rate < 0 || *rate > maxRate) {
		return fmt.Errorf("%s is %v; it must be from 0 to %.0f", key, *rate, maxRate)
	}
	return nil
}
