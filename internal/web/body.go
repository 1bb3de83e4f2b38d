package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"reflect"
	"strings"
	"unicode/utf8"
)

const (
	// maxValue bounds one text or file of an edit, as on the command line.
	maxValue = 16 << 20
	// maxBody has room for such a value even if JSON spells each byte in six.
	maxBody = 100 << 20
)

// readBody decodes a POST's JSON object into the struct that to points at. No
// other site can make a browser send that content type without asking first.
func readBody(w http.ResponseWriter, r *http.Request, to any) error {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return failf(http.StatusUnsupportedMediaType, "a POST needs the header Content-Type: application/json")
	}
	tooLarge := failf(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d MB", maxBody>>20)
	if r.ContentLength > maxBody {
		return tooLarge
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	} else if err != nil {
		return badRequest("read the body: %v", err)
	}
	return decodeObject(data, to)
}

// decodeObject takes an empty body for {}, and refuses whatever it would have to ignore or alter.
func decodeObject(data []byte, to any) error {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case len(data) == 0:
		return nil
	case !utf8.Valid(data):
		return badRequest("the body is not UTF-8")
	case data[0] != '{':
		return badRequest("the body must be a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(to)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return badRequest("%q takes %s, and was given a JSON %.40s", wrong.Field, kindOf(wrong.Type), wrong.Value)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return badRequest("the body is not JSON, at byte %d: %v", syntax.Offset, err)
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return badRequest("the body is not JSON: it ends too soon")
	case err != nil:
		return badRequest("%.200s; this route takes %s", strings.TrimPrefix(err.Error(), "json: "), fieldsOf(to))
	case decoder.InputOffset() < int64(len(data)):
		return badRequest("the body goes on after its JSON object")
	}
	return nil
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct:
		return "an object"
	}
	return "a whole number"
}

// fieldsOf names the JSON fields of the struct that v points at.
func fieldsOf(v any) string {
	var names []string
	for _, f := range reflect.VisibleFields(reflect.TypeOf(v).Elem()) {
		if name := f.Tag.Get("json"); name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "no field"
	}
	return strings.Join(names, ", ")
}

// checkSize refuses a value above the limit. It may be nil.
func checkSize[T string | []byte](name string, value *T) error {
	if value != nil && len(*value) > maxValue {
		return failf(http.StatusRequestEntityTooLarge, "%.200q is larger than the limit of %d MB", name, maxValue>>20)
	}
	return nil
}
