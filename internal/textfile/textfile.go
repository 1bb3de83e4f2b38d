// Package textfile reads text as people's editors save it.
package textfile

import (
	"bytes"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a text file as UTF-8 with plain line ends, whether it was saved
// so, or with a byte order mark, as UTF-16 or with CRLF or CR.
func Decode(data []byte) string {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	if bytes.IndexByte(data, '\n') < 0 {
		return strings.ReplaceAll(string(data), "\r", "\n")
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}
