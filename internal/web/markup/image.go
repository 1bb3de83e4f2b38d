package markup

import (
	"encoding/base64"
	"encoding/json"
	"html/template"
	"net/http"
	"strings"

	"github.com/retake/retake/internal/units"
)

// maxPicture is the size, in bytes, of the largest image that is put in a page.
const maxPicture = 20 << 20

// Image shows the Source of an image block. Inline PNG, JPEG, GIF and WebP data
// becomes a picture, whatever type it claims. Anything else becomes a note, so
// that no remote image is loaded.
func Image(source json.RawMessage) template.HTML {
	var s struct {
		URL       string `json:"url"`
		FileID    string `json:"file_id"`
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
	}
	_ = json.Unmarshal(source, &s) // what has another shape is shown as it is
	var w writer
	switch {
	case s.Data != "":
		if !w.encodedPicture(s.Data) {
			w.imageNote("Image not shown", strings.TrimSpace(s.MediaType+" data, "+units.Size(int64(len(s.Data)))))
		}
	case s.URL != "":
		w.imageAt(s.URL, "")
	case s.FileID != "":
		w.imageNote("Image kept by the provider", s.FileID)
	default:
		w.imageNote("Image not shown", string(source))
	}
	return w.html()
}

// Picture shows a file that is a PNG, JPEG, GIF or WebP image of at most 20 MiB,
// and reports whether it is one.
func Picture(data []byte) (template.HTML, bool) {
	var w writer
	ok := w.picture(data)
	return w.html(), ok
}

func (w *writer) picture(data []byte) bool {
	kind := http.DetectContentType(data)
	if len(data) > maxPicture || kind != "image/png" && kind != "image/jpeg" && kind != "image/gif" && kind != "image/webp" {
		return false
	}
	w.raw(`<img class="m-picture"`)
	w.attribute("alt", "Recorded "+strings.ToUpper(strings.TrimPrefix(kind, "image/"))+" image, "+units.Size(int64(len(data))))
	w.raw(` src="data:`, kind, ";base64,", base64.StdEncoding.EncodeToString(data), `">`)
	return true
}

// encodedPicture is picture for base64, bare or in a data URL.
func (w *writer) encodedPicture(encoded string) bool {
	if strings.HasPrefix(encoded, "data:") {
		_, encoded, _ = strings.Cut(encoded, ";base64,")
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	return err == nil && w.picture(data)
}

// imageAt shows the image at a URL if the URL itself holds it, and else a note.
func (w *writer) imageAt(url, description string) {
	if strings.HasPrefix(url, "data:") && w.encodedPicture(url) {
		w.span("m-target", description)
		return
	}
	w.imageNote("Image not loaded", strings.TrimSpace(description+" "+url))
}

func (w *writer) imageNote(label, detail string) {
	w.raw(`<span class="m-image">`)
	w.span("m-label", label+":")
	w.text(" " + detail)
	w.raw("</span>")
}
