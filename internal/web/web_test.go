package web

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestAPanicIsAnErrorAndALine(t *testing.T) {
	lines := make(chan string, 1)
	server := httptest.NewServer(guard{log: func(line string) { lines <- line }}.watch(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		if r.URL.Path == "/late" {
			_, _ = io.WriteString(w, "half")
			_ = http.NewResponseController(w).Flush()
		}
		panic("a private detail")
	})))
	defer server.Close()
	get := func(path string) (status int, header http.Header, body string, err error) {
		response, err := server.Client().Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		data, err := io.ReadAll(response.Body)
		if line := <-lines; !strings.HasPrefix(line, "GET "+path+": panic: a private detail") {
			t.Errorf("the log has %q", line)
		}
		return response.StatusCode, response.Header, string(data), err
	}
	status, header, body, err := get("/api/early")
	if err != nil || status != http.StatusInternalServerError || !json.Valid([]byte(body)) || strings.Contains(body, "private") ||
		header.Get("Content-Disposition") != "" || header.Get("Content-Security-Policy") != contentPolicy {
		t.Errorf("the answer is %d %v %q, %v", status, header, body, err)
	}
	if _, _, body, err := get("/late"); err == nil {
		t.Errorf("%q passes for a whole answer", body)
	}
}

func FuzzForkRequest(f *testing.F) {
	for _, seed := range []string{
		``, `{"at":2,"output":"x"}`, `{"at":"a1","files":[{"path":"a","content_base64":"AA=="}],"tools":[{"name":"t"}]}`,
		`{"at":null}`, `{"at":true,"command":[1]}`, "\ufeff{}", `{"files":[null]}`, `{"at":1}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var q forkRequest
		err := decodeObject(body, &q)
		if err == nil {
			_, err = q.fork()
		}
		if refusal, ok := errors.AsType[*failure](err); err != nil && (!ok || refusal.status/100 != 4) {
			t.Errorf("%q is refused with %v", body, err)
		}
		if err == nil && !json.Valid([]byte(strings.TrimSpace(strings.TrimPrefix(string(body), "\ufeff")))) {
			t.Errorf("%q is taken for JSON", body)
		}
	})
}

func FuzzSignInStaysOnTheServer(f *testing.F) {
	for _, seed := range []string{"/runs/a?event=1", "//other.example", `/\other.example`, "/\n/other.example", "http://other.example", "/%2F"} {
		f.Add(seed)
	}
	here := &url.URL{Scheme: "http", Host: "localhost:3000", Path: "/login"}
	f.Fuzz(func(t *testing.T, next string) {
		// A browser drops tabs and line ends from an address, and reads a backslash as a slash.
		read := strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/").Replace(ownAddress(next))
		read, _, _ = strings.Cut(read, "#")
		if to, err := here.Parse(read); err != nil || to.Host != here.Host || to.Scheme != here.Scheme {
			t.Errorf("%q leads to %v, %v", next, to, err)
		}
	})
}
