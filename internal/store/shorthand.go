package store

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

// Shorthand shrinks the few hundred bytes that a delta adds, where zstd finds
// nothing to repeat and takes longer than the write. It abbreviates the JSON
// that events and requests have in common, and halves runs of hexadecimal
// digits. Its marks are bytes that UTF-8 never uses.
const (
	markPhrase = 0xfd // the index of a phrase follows
	markHex    = 0xfe // a count follows, then that many bytes
	markEscape = 0xff // the next byte stands for itself

	minHex = 8
)

// phrases is part of the store's format, and is never changed.
// Each line starts with a quote.
const phrases = `"type":"tool_call","id":"
"type":"llm_call","id":"
","number":
"timestamp":
"duration_ms":
"snapshot":"
"tool":{"name":"
","call_id":"
","caller":"
","arguments":null,"result":{"output":null
"request":"
"input_tokens":
"output_tokens":
"cache_read_input_tokens":
"cache_creation_input_tokens":
"prompt_tokens":
"completion_tokens":
"total_tokens":
"role":"assistant","content":
"role":"user","content":
"role":"tool","tool_call_id":"
"type":"tool_use","id":"toolu_01
"type":"tool_result","tool_use_id":"toolu_01
"tool_use_id":"toolu_01
","type":"tool_result"
"type":"text","text":"
"type":"thinking","thinking":"
","signature":"
"cache_control":{"type":"ephemeral"}
"tool_calls":[{"id":"call_
","type":"function","function":{"name":"
"type":"function_call_output"
"type":"function_call"
"type":"message"
"type":"input_text","text":"
"type":"output_text","text":"
"encrypted_content":"
","arguments":"{\"
","content":"
","name":"
","input":{"
","output":"
"command":"
"file_path":"
"path":"`

type shorthand struct {
	phrases []string
	// byKey lists the phrases by phraseKey, longest first.
	byKey [256][]byte
}

func phraseKey[S string | []byte](s S) byte { return s[1] + 31*s[2] + 7*s[3] }

func newShorthand() *shorthand {
	s := &shorthand{phrases: strings.Split(phrases, "\n")}
	for i, p := range s.phrases {
		s.byKey[phraseKey(p)] = append(s.byKey[phraseKey(p)], byte(i))
	}
	for _, list := range s.byKey {
		slices.SortFunc(list, func(a, b byte) int { return len(s.phrases[b]) - len(s.phrases[a]) })
	}
	return s
}

// write appends b in shorthand to out.
func (s *shorthand) write(out, b []byte) []byte {
	plain := 0 // where the bytes that need no change began
	for i := 0; i < len(b); {
		c := b[i]
		if c == '"' {
			if index, n := s.phraseAt(b[i:]); n > 0 {
				out = append(append(out, b[plain:i]...), markPhrase, index)
				i += n
				plain = i
				continue
			}
		}
		if c >= markPhrase {
			out, plain = append(append(out, b[plain:i]...), markEscape), i
		}
		n := hexRun(b[i:])
		if n >= minHex {
			n -= n % 2
			out = append(append(out, b[plain:i]...), markHex, byte(n/2))
			out, _ = hex.AppendDecode(out, b[i:i+n]) // they are all digits
			plain = i + n
		}
		i += max(n, 1)
	}
	return append(out, b[plain:]...)
}

func (s *shorthand) phraseAt(b []byte) (index byte, length int) {
	if len(b) < 4 {
		return 0, 0
	}
	for _, index := range s.byKey[phraseKey(b)] {
		if p := s.phrases[index]; len(b) >= len(p) && string(b[:len(p)]) == p {
			return index, len(p)
		}
	}
	return 0, 0
}

// hexRun counts the lower-case hexadecimal digits that b starts with, up to what
// one mark holds. It returns 0 at once for most runs too short to use.
func hexRun(b []byte) (n int) {
	isHex := func(c byte) bool { return c-'0' < 10 || c-'a' < 6 }
	if len(b) < minHex || !isHex(b[minHex-1]) {
		return 0
	}
	for n < min(len(b), 2*255) && isHex(b[n]) {
		n++
	}
	return n
}

// read undoes write.
func (s *shorthand) read(b []byte) ([]byte, error) {
	out := make([]byte, 0, len(b)+512)
	for {
		i := 0
		for i < len(b) && b[i] < markPhrase {
			i++
		}
		if out = append(out, b[:i]...); i == len(b) {
			return out, nil
		}
		if i+1 == len(b) {
			return nil, errShorthand
		}
		mark, n := b[i], int(b[i+1])
		b = b[i+2:]
		switch {
		case mark == markEscape:
			out = append(out, byte(n))
		case mark == markPhrase && n < len(s.phrases):
			out = append(out, s.phrases[n]...)
		case mark == markHex && n <= len(b):
			out, b = hex.AppendEncode(out, b[:n]), b[n:]
		default:
			return nil, errShorthand
		}
	}
}

var errShorthand = errors.New("malformed shorthand")
