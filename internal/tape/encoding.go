package tape

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/retake/retake/internal/run"
)

// maxBody bounds a request or a reply, decoded. It leaves room in a blob for a reply's event.
const maxBody = run.MaxBlob / 2

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MB", maxBody>>20)

// readBody reads a body whose length is given, or -1.
func readBody(r io.Reader, length int64) ([]byte, error) {
	if length > maxBody {
		return nil, errTooLarge
	}
	buf := bytes.NewBuffer(make([]byte, 0, max(length, 0)+bytes.MinRead))
	if _, err := buf.ReadFrom(io.LimitReader(r, maxBody+1)); err != nil {
		return nil, err
	}
	if buf.Len() > maxBody {
		return nil, errTooLarge
	}
	return buf.Bytes(), nil
}

// decoder returns body decoded, if the header names an encoding that it knows.
// Bodies are stored decoded: compressed ones could be neither read nor shared.
func decoder(h http.Header, body io.ReadCloser) (io.ReadCloser, bool) {
	d := &decoded{Closer: body}
	switch strings.ToLower(strings.TrimSpace(h.Get("Content-Encoding"))) {
	case "gzip", "x-gzip":
		d.open = func() (io.Reader, error) { return gzip.NewReader(body) }
	case "br":
		d.open = func() (io.Reader, error) { return brotli.NewReader(body), nil }
	case "zstd":
		// With a concurrency of 1 the decoder starts no goroutine, and needs no closing.
		d.open = func() (io.Reader, error) { return zstd.NewReader(body, zstd.WithDecoderConcurrency(1)) }
	case "deflate":
		d.open = func() (io.Reader, error) {
			// The standard says zlib; some servers leave out its header.
			r := bufio.NewReader(body)
			if head, _ := r.Peek(2); len(head) == 2 && head[0]&0x0f == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 {
				return zlib.NewReader(r)
			}
			return flate.NewReader(r), nil
		}
	default:
		return nil, false
	}
	return d, true
}

// decoded opens its decoder at the first Read, since opening one reads.
type decoded struct {
	io.Closer
	open   func() (io.Reader, error)
	reader io.Reader
	err    error
}

func (d *decoded) Read(p []byte) (int, error) {
	if d.reader == nil && d.err == nil {
		d.reader, d.err = d.open()
	}
	if d.err != nil {
		return 0, d.err
	}
	return d.reader.Read(p)
}
