package run

import (
	"bytes"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
)

// Canonical returns JSON in the form of RFC 8785, except that integers keep
// their digits: two 64-bit ids must not become one. What is not JSON comes back
// as it is.
func Canonical(data []byte) []byte {
	v := jsontext.Value(bytes.Clone(data))
	err := v.Canonicalize(jsontext.CanonicalizeRawInts(false),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return data
	}
	return v
}

// SumJSON returns the hash of data's canonical form: a request_hash or an arguments_hash.
func SumJSON(data []byte) Hash { return Sum(Canonical(data)) }

// Quote returns s as a JSON string, with '<', '>' and '&' left as they are.
func Quote(s string) json.RawMessage {
	// The one error is invalid UTF-8, which is then written as U+FFFD.
	quoted, _ := jsontext.AppendQuote(nil, s)
	return quoted
}
