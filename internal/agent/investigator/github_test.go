package investigator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/settings"
)

const (
	wholeRepo = `{"repo":"acme/shop"}`
	pullSeven = `{"repo":"acme/shop","pr_id":7}`
)

// A fakeHub is acme/shop on a loopback server, read with a clock that only waiting moves.
type fakeHub struct {
	Repository
	requests atomic.Int32
	clock    time.Time
	waits    []time.Duration
}

// newHub serves routes below the repository's path, as GitHub Enterprise Server places it.
func newHub(t *testing.T, routes map[string]http.HandlerFunc) *fakeHub {
	t.Helper()
	f := &fakeHub{clock: time.Date(2025, 3, 14, 12, 0, 0, 0, time.UTC)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		switch route := routes[strings.TrimPrefix(r.URL.Path, "/api/v3/repos/acme/shop")]; {
		case r.Header.Get("Authorization") != "Bearer dummy":
			refuse(http.StatusUnauthorized, "Bad credentials")(w, r)
		case route == nil || r.Method != http.MethodGet:
			refuse(http.StatusNotFound, "Not Found")(w, r)
		default:
			route(w, r)
		}
	}))
	t.Cleanup(server.Close)
	var err error
	f.Repository, err = GitHub(settings.Load(t.TempDir(), []string{"GITHUB_TOKEN=dummy", "GITHUB_API_URL=" + server.URL + "/api/v3"}), "acme/shop")
	if err != nil || f.requests.Load() != 0 {
		t.Fatalf("GitHub: %v, after %d requests", err, f.requests.Load())
	}
	p := &f.Repository.(*hub).pacer
	p.now = func() time.Time { return f.clock }
	p.sleep = func(_ context.Context, d time.Duration) error {
		f.waits, f.clock = append(f.waits, d), f.clock.Add(d)
		return nil
	}
	return f
}

// refuse answers with an error, and with headers given as name and value in turn.
func refuse(status int, message string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"message":%q,"documentation_url":"https://docs.github.com/rest","status":"%d"}`, message, status)
	}
}

// paged serves items by page and per_page, with a Link header on all pages but the last.
func paged(items ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		q := r.URL.Query()
		page, _ := strconv.Atoi(q.Get("page"))
		size, err := strconv.Atoi(q.Get("per_page"))
		if err != nil {
			size = 30
		}
		page, size = max(page, 1), min(size, 100)
		if page*size < len(items) {
			q.Set("page", strconv.Itoa(page+1))
			w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, q.Encode()))
		}
		fmt.Fprintf(w, "[%s]", strings.Join(items[min((page-1)*size, len(items)):min(page*size, len(items))], ","))
	}
}

// numbered returns n items, with 1 to n in the place of format's verb.
func numbered(n int, format string) []string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i+1)
	}
	return items
}

func TestGitHubSetUp(t *testing.T) {
	const local = "GITHUB_API_URL=http://127.0.0.1:1"
	for name, c := range map[string]struct{ env, file, repo, token, err string }{
		"name":                  {env: "GITHUB_TOKEN=e", repo: "acme/shop", token: "e"},
		"address":               {env: "GITHUB_TOKEN=e", repo: "https://github.com/acme/shop/pull/7?w=1", token: "e"},
		"clone address":         {env: "GITHUB_TOKEN=e", repo: "git@github.com:acme/shop.git", token: "e"},
		"no scheme":             {env: "GITHUB_TOKEN=e", repo: "github.com/acme/shop/", token: "e"},
		"no owner":              {env: "GITHUB_TOKEN=e", repo: "shop", err: "OWNER/NAME"},
		"too deep":              {env: "GITHUB_TOKEN=e", repo: "acme/shop/x", err: "OWNER/NAME"},
		"dots":                  {env: "GITHUB_TOKEN=e", repo: "acme/..", err: "OWNER/NAME"},
		"another host":          {env: "GITHUB_TOKEN=e", repo: "https://me:secret@example.com/acme/shop", err: "OWNER/NAME"},
		"no token":              {repo: "acme/shop", err: "set GITHUB_TOKEN"},
		"bad server":            {env: "GITHUB_TOKEN=e GITHUB_API_URL=secret", repo: "acme/shop", err: "GITHUB_API_URL in the environment"},
		"file names the server": {env: "GITHUB_TOKEN=secret", file: local, repo: "acme/shop", err: "not sent to http://127.0.0.1:1 (from .env)"},
		"file has both":         {env: "GITHUB_TOKEN=e", file: local + "\nGITHUB_TOKEN=f", repo: "acme/shop", token: "f"},
		"file names GitHub":     {env: "GITHUB_TOKEN=e", file: "GITHUB_API_URL=https://api.github.com/", repo: "acme/shop", token: "e"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, ".env"), []byte(c.file), 0o600); err != nil {
				t.Fatal(err)
			}
			s := settings.Load(dir, strings.Fields(c.env))
			r, err := GitHub(s, c.repo)
			if c.err != "" {
				if err == nil || !strings.Contains(err.Error(), c.err) || strings.Contains(err.Error(), "secret") {
					t.Fatalf("got %v, want an error with %q", err, c.err)
				}
				return
			}
			if err != nil || r.Name() != "acme/shop" {
				t.Fatalf("got %v, %v", r, err)
			}
			address, _ := settings.Provider{DefaultURL: publicAPI}.Address(s.Lookup(addressVar), nil)
			if token, _ := tokenFor(s, address); token != c.token {
				t.Errorf("the token is %q, want %q", token, c.token)
			}
		})
	}
}

func TestGitHubReadsOnlyTheNamedRepository(t *testing.T) {
	f := newHub(t, map[string]http.HandlerFunc{"/pulls": paged()})
	for _, repo := range []string{"other/shop", "acme/secrets", "acme/shop/../secrets", ""} {
		for tool, rest := range map[string]string{toolPulls: "", toolCommits: "", toolDiff: `,"pr_id":1`, toolComments: `,"pr_id":1`} {
			contains(t, use(t, f, tool, fmt.Sprintf(`{"repo":%q%s}`, repo, rest)).Error, `only "acme/shop"`)
		}
	}
	if n := f.requests.Load(); n != 0 {
		t.Errorf("%d requests were made", n)
	}
	contains(t, use(t, f, toolPulls, `{"repo":"Shop"}`).Text(), `{"pull_requests":[]}`)
}

func TestGitHubPagesPullRequests(t *testing.T) {
	list := paged(numbered(350, `{"number":%d,"title":"T","state":"closed","user":null,"base":{"ref":"main"},"body":null,
		"created_at":"2025-03-01T00:00:00Z","merged_at":"2025-03-02T00:00:00Z"}`)...)
	for _, c := range []struct {
		limit, want, requests int
		note                  string
	}{{0, 20, 1, "higher limit"}, {150, 150, 2, "higher limit"}, {5000, maxItems, 3, "cut at 300"}} {
		f := newHub(t, map[string]http.HandlerFunc{"/pulls": func(w http.ResponseWriter, r *http.Request) {
			contains(t, r.URL.RawQuery, "state=all", "sort=updated", "direction=desc")
			list(w, r)
		}})
		got := decoded[pullsResult](t, use(t, f, toolPulls, fmt.Sprintf(`{"repo":"acme/shop","limit":%d}`, c.limit)))
		last := got.Pulls[len(got.Pulls)-1]
		if len(got.Pulls) != c.want || last.Number != c.want || last.State != stateMerged || int(f.requests.Load()) != c.requests {
			t.Errorf("limit %d: %d pull requests in %d requests, the last %+v", c.limit, len(got.Pulls), f.requests.Load(), last)
		}
		contains(t, got.Note, c.note)
	}
}

func TestGitHubCutsLongCommits(t *testing.T) {
	list := paged(numbered(200, `{"sha":"%040d","author":null,"commit":{"message":"`+strings.Repeat("é", 2000)+`",
		"author":{"name":"Ada","date":"2025-01-01T00:00:00Z"},"committer":{"date":"2025-03-10T00:00:00Z"}}}`)...)
	f := newHub(t, map[string]http.HandlerFunc{"/commits": func(w http.ResponseWriter, r *http.Request) {
		contains(t, r.URL.Query().Get("since"), "2025-03-07T12:00:00Z")
		list(w, r)
	}})
	result := use(t, f, toolCommits, `{"repo":"acme/shop","since":"7 days ago"}`)
	got := decoded[commitsResult](t, result)
	contains(t, result.Text(), `"author":"Ada","date":"2025-03-10T00:00:00Z"`, "é [cut: 3000 more bytes]")
	contains(t, got.Note, fmt.Sprintf("cut at the newest %d", len(got.Commits)))
	if len(result.Output) > maxOutput+200 {
		t.Errorf("the result has %d bytes", len(result.Output))
	}
}

func TestGitHubMergesCommentsByTime(t *testing.T) {
	f := newHub(t, map[string]http.HandlerFunc{
		"/issues/7/comments": paged(`{"user":{"login":"a"},"body":"one","created_at":"2025-03-01T00:00:00Z"}`,
			`{"user":null,"body":"four","created_at":"2025-03-04T00:00:00Z"}`),
		"/pulls/7/comments": paged(`{"user":{"login":"b"},"body":"two","path":"x.go","line":null,"original_line":9,"created_at":"2025-03-02T00:00:00Z"}`),
		"/pulls/7/reviews": paged(`{"state":"COMMENTED","body":"","submitted_at":"2025-03-02T00:00:00Z"}`, `{"state":"PENDING","body":"draft"}`,
			`{"user":{"login":"c"},"state":"APPROVED","body":"","submitted_at":"2025-03-03T00:00:00Z"}`),
		"/issues/8/comments": paged(numbered(maxItems+1, `{"body":"%d"}`)...), "/pulls/8/comments": paged(), "/pulls/8/reviews": paged(),
	})
	day := func(n int) time.Time { return time.Date(2025, 3, n, 0, 0, 0, 0, time.UTC) }
	want := commentsResult{Comments: []comment{
		{"a", day(1), "comment", "", 0, "one"}, {"b", day(2), "review_comment", "x.go", 9, "two"},
		{"c", day(3), "approved", "", 0, ""}, {"", day(4), "comment", "", 0, "four"},
	}}
	if diff := cmp.Diff(want, decoded[commentsResult](t, use(t, f, toolComments, pullSeven))); diff != "" {
		t.Error(diff)
	}
	contains(t, decoded[commentsResult](t, use(t, f, toolComments, `{"repo":"acme/shop","pr_id":8}`)).Note, "cut at 300")
}

func TestGitHubDiffs(t *testing.T) {
	serve := func(diff string) string {
		f := newHub(t, map[string]http.HandlerFunc{"/pulls/7": func(w http.ResponseWriter, r *http.Request) {
			contains(t, r.Header.Get("Accept"), "diff")
			_, _ = io.WriteString(w, diff)
		}})
		return decoded[string](t, use(t, f, toolDiff, pullSeven))
	}
	const small = "diff --git a/x.go b/x.go\n--- a/x.go\n+++ b/x.go\n@@ -1 +1 @@\n-a\n+b\n"
	if got := serve(small); got != small {
		t.Errorf("got %q", got)
	}
	contains(t, serve(""), "changes no files")
	long := serve("diff --git a/big b/big\n" + strings.Repeat("+line\n", maxOutput) + small)
	contains(t, long, "+line\n[The diff is cut here", "Files left out (1): b/x.go]")
	if len(long) > maxOutput+200 {
		t.Errorf("the diff has %d bytes", len(long))
	}

	files := append([]string{
		`{"filename":"new.go","status":"added","patch":"@@ -0,0 +1 @@\n+a"}`,
		`{"filename":"to.go","previous_filename":"from.go","status":"renamed","patch":"@@ -1 +1 @@\n-a\n+b"}`,
		`{"filename":"huge.json","status":"modified","additions":90000,"deletions":2}`,
	}, numbered(maxFiles, `{"filename":"f%d","status":"removed","patch":"@@ -1 +0,0 @@\n-a"}`)...)
	for _, status := range []int{http.StatusNotAcceptable, http.StatusUnprocessableEntity} {
		f := newHub(t, map[string]http.HandlerFunc{
			"/pulls/7":       refuse(status, "Sorry, the diff exceeded the maximum number of files (300)."),
			"/pulls/7/files": paged(files...),
		})
		contains(t, decoded[string](t, use(t, f, toolDiff, pullSeven)), "maximum number of files", "after the first 1000 are missing",
			"huge.json (modified, +90000 -2)]\n", "--- /dev/null\n+++ b/new.go\n", "--- a/from.go\n+++ b/to.go\n", "--- a/f997\n+++ /dev/null\n")
	}
}

func TestGitHubExplainsRefusals(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"check that GITHUB_TOKEN is right":     refuse(http.StatusUnauthorized, "Bad credentials"),
		"403 Resource not accessible":          refuse(http.StatusForbidden, "Resource not accessible by personal access token"),
		"private and GITHUB_TOKEN has no":      refuse(http.StatusNotFound, "Not Found"),
		"answered 409 Git Repository is empty": refuse(http.StatusConflict, "Git Repository is empty."),
		"answered 502 Bad Gateway":             refuse(http.StatusBadGateway, ""),
	} {
		f := newHub(t, map[string]http.HandlerFunc{"/commits": answer})
		contains(t, use(t, f, toolCommits, wholeRepo).Error, "read the commits in acme/shop", want)
		if n := f.requests.Load(); n != 1 {
			t.Errorf("%s: %d requests", want, n)
		}
	}
}

func TestGitHubRateLimits(t *testing.T) {
	// GitHub's clock is years from the client's.
	there := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	primary := func(status int, left string, in time.Duration, message string) http.HandlerFunc {
		return refuse(status, message, "Date", there.Format(http.TimeFormat),
			"X-RateLimit-Remaining", left, "X-RateLimit-Reset", strconv.FormatInt(there.Add(in).Unix(), 10))
	}
	const secondary = "You have exceeded a secondary rate limit."
	for name, c := range map[string]struct {
		answer   http.HandlerFunc
		refusals int32
		waits    []time.Duration
		resets   string
	}{
		"primary, soon":     {primary(403, "0", 9*time.Second, "API rate limit exceeded"), 1, []time.Duration{10 * time.Second}, ""},
		"primary, late":     {primary(429, "0", time.Hour, "API rate limit exceeded"), 1, nil, "2025-03-14T13:00:01Z"},
		"retry-after":       {refuse(403, secondary, "Retry-After", "3"), 2, []time.Duration{3 * time.Second, 3 * time.Second}, ""},
		"retry-after, ever": {refuse(429, secondary, "Retry-After", "3"), maxAttempts, []time.Duration{3 * time.Second, 3 * time.Second}, "2025-03-14T12:00:09Z"},
		"no advice":         {primary(403, "4000", time.Hour, secondary), 1, []time.Duration{time.Minute}, ""},
		"no advice, twice":  {refuse(429, ""), 2, []time.Duration{time.Minute}, "2025-03-14T12:03:00Z"},
	} {
		t.Run(name, func(t *testing.T) {
			var seen atomic.Int32
			f := newHub(t, map[string]http.HandlerFunc{"/pulls": func(w http.ResponseWriter, r *http.Request) {
				if seen.Add(1) <= c.refusals {
					c.answer(w, r)
					return
				}
				paged(`{"number":1}`)(w, r)
			}})
			got := use(t, f, toolPulls, wholeRepo)
			if diff := cmp.Diff(c.waits, f.waits); diff != "" {
				t.Error(diff)
			}
			if c.resets == "" {
				contains(t, got.Text(), `"number":1`)
				return
			}
			contains(t, got.Error, "rate limit", c.resets)
			if n := seen.Load(); n != c.refusals {
				t.Errorf("%d requests were made", n)
			}
		})
	}
}

func TestGitHubIsLeftAloneWhileLimited(t *testing.T) {
	f := newHub(t, map[string]http.HandlerFunc{"/pulls": refuse(http.StatusTooManyRequests, "", "Retry-After", "80")})
	hurried, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	for range 2 {
		_, err := f.pulls(hurried, 1)
		contains(t, fmt.Sprint(err), "resets at 2025-03-14T12:01:20Z")
	}

	f.Repository.(*hub).pacer.sleep = sleep
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.commits(cancelled, time.Time{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}
	if n := f.requests.Load(); n != 1 || f.waits != nil {
		t.Errorf("%d requests, and the waits %v", n, f.waits)
	}
}
