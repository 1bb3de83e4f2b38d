package e2e

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A server is a retake that serves beside the test, and is stopped when that ends.
type server struct {
	*world
	// url has no slash at its end, and page is the address that was printed.
	url, page string
	// header goes with every request: names and values in turn.
	header []string

	cmd    *exec.Cmd
	stdout string
	stderr *strings.Builder
	rest   <-chan string
}

// serve runs retake serve on a free port of loopback, with any more arguments, and returns its URL.
func (w *world) serve(args ...string) string {
	w.t.Helper()
	return w.server(args...).url
}

// server is serve for a test that makes requests itself.
func (w *world) server(args ...string) *server {
	w.t.Helper()
	return w.serving(slices.Concat([]string{"serve", "--addr", "127.0.0.1:0"}, args)...)
}

// serving starts retake with any arguments, and waits for it to print where it serves.
func (w *world) serving(args ...string) *server {
	w.t.Helper()
	s := &server{world: w, cmd: w.command(args...), stderr: &strings.Builder{}}
	out, err := s.cmd.StdoutPipe()
	w.must(err)
	s.cmd.Stderr, s.cmd.Cancel = s.stderr, func() error { return s.signal(os.Interrupt) }
	w.must(s.cmd.Start())
	w.t.Cleanup(func() {
		_ = s.cmd.Wait() // the test's end has interrupted it
		if said := s.stderr.String(); strings.Contains(said, "panic") || strings.Contains(said, "DATA RACE") {
			w.t.Errorf("the server had a fault:\n%s", said)
		}
	})
	lines, address := bufio.NewReader(out), regexp.MustCompile(`(http://[^/\s"]+)[^\s"]*`)
	for s.url == "" {
		line, err := lines.ReadString('\n')
		if s.stdout += line; err != nil {
			_ = s.cmd.Wait() // so that stderr is whole
			w.t.Fatalf("%s ended without serving:\n%s%s", s.cmd, s.stdout, s.stderr)
		}
		if found := address.FindStringSubmatch(line); found != nil {
			s.page, s.url = found[0], found[1]
		}
	}
	rest := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(lines) // the exit code tells of a failure
		rest <- string(text)
	}()
	s.rest = rest
	return s
}

// signal kills the server where there are no signals.
func (s *server) signal(signal os.Signal) error {
	if s.cmd.Process.Signal(signal) != nil {
		return s.cmd.Process.Kill()
	}
	return nil
}

// stop ends the server with a signal, and returns all that it printed.
func (s *server) stop(signal os.Signal) result {
	s.t.Helper()
	s.must(s.signal(signal))
	stdout := s.stdout + <-s.rest
	_ = s.cmd.Wait() // the exit code tells
	return result{t: s.t, args: s.cmd.Args, stdout: stdout, stderr: s.stderr.String(), code: s.cmd.ProcessState.ExitCode()}
}

// sending returns the same server, with more headers on each request.
func (s *server) sending(header ...string) *server {
	c := *s
	c.header = slices.Concat(s.header, header)
	return &c
}

// An answer is an HTTP response as a result: its body is stdout, and its status the exit code.
type answer struct {
	result
	header http.Header
}

// open sends a request, and follows no redirect. The test's end closes the body.
func (s *server) open(method, path string, body io.Reader) *http.Response {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, body)
	s.must(err)
	if method == http.MethodPost {
		r.Header.Set("Content-Type", "application/json")
	}
	for pair := range slices.Chunk(s.header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	r.Host = r.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	s.must(err)
	s.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (s *server) request(method, path, body string) answer {
	s.t.Helper()
	response := s.open(method, path, strings.NewReader(body))
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	s.must(err)
	return answer{result{t: s.t, args: []string{method, path}, stdout: string(data), code: response.StatusCode}, response.Header}
}

// get ends the test unless the status is the one given.
func (s *server) get(status int, path string) answer {
	s.t.Helper()
	a := s.request(http.MethodGet, path, "")
	a.exits(status)
	return a
}

// post is get for a JSON body.
func (s *server) post(status int, path, body string) answer {
	s.t.Helper()
	a := s.request(http.MethodPost, path, body)
	a.exits(status)
	return a
}

// A stream is a run's server-sent events.
type stream struct {
	t     *testing.T
	body  io.Closer
	lines *bufio.Reader
	// ids are those of the messages read so far.
	ids []string
}

func (s *server) follow(run, query string) *stream {
	s.t.Helper()
	response := s.open(http.MethodGet, "/api/runs/"+run+"/stream"+query, nil) //nolint:bodyclose // open sees to it
	same(s.t, "the stream's type", "text/event-stream", response.Header.Get("Content-Type"))
	return &stream{t: s.t, body: response.Body, lines: bufio.NewReader(response.Body)}
}

// await reads up to the next message of a kind, and returns its data as stdout.
func (s *stream) await(kind string) result {
	s.t.Helper()
	var seen, name string
	for {
		line, err := s.lines.ReadString('\n')
		if seen += line; err != nil {
			s.t.Fatalf("the stream ended without %q:\n%s", kind, seen)
		}
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case field == "event":
			name = value
		case field == "id":
			s.ids = append(s.ids, value)
		case field == "data" && name == kind:
			return result{t: s.t, args: []string{"event:", kind}, stdout: value}
		}
	}
}
