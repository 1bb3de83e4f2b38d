package e2e

import (
	"database/sql"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store/sqlite"
)

// database returns the path of the store's SQLite file.
func (w *world) database() string {
	w.t.Helper()
	found, err := filepath.Glob(filepath.Join(w.store, "*.db"))
	if err != nil || len(found) != 1 {
		w.t.Fatalf("want one database in the store, found %v: %v", found, err)
	}
	return found[0]
}

// storeContent returns the store's files, and every blob decompressed, whether
// a run still holds it or not.
func (w *world) storeContent() string {
	w.t.Helper()
	var all strings.Builder
	for _, text := range w.files(w.store) {
		all.WriteString(text)
	}
	s, err := sqlite.Open(w.t.Context(), w.store)
	w.must(err)
	defer s.Close()
	runs, err := s.List(w.t.Context())
	w.must(err)
	all.WriteString(asJSON(runs))
	db, err := sql.Open("sqlite", w.database())
	w.must(err)
	defer db.Close()
	rows, err := db.Query("SELECT hash FROM blobs")
	w.must(err)
	defer rows.Close()
	for rows.Next() {
		var hash []byte
		w.must(rows.Scan(&hash))
		data, err := s.Reader().Blob(w.t.Context(), run.Hash(hash))
		w.must(err)
		all.Write(data)
	}
	w.must(rows.Err())
	return all.String()
}

// archiveContent returns the last run's archive, decompressed.
func (w *world) archiveContent() string {
	w.t.Helper()
	const header, trailer = len("retake archive\n") + 1, 32 + len("\nend\n")
	archive := w.ok("export", "last").stdout
	r, err := zstd.NewReader(strings.NewReader(archive[header : len(archive)-trailer]))
	w.must(err)
	defer r.Close()
	data, err := io.ReadAll(r)
	w.must(err)
	return string(data)
}

// wantKept checks that the store and both exports of the last run hold the
// text kept, which shows that the search works, and none of the secrets.
func (w *world) wantKept(kept string, secrets ...string) {
	w.t.Helper()
	for place, content := range map[string]string{
		"store": w.storeContent(), "archive": w.archiveContent(), "JSON export": w.ok("export", "last", "--format", "json").stdout,
	} {
		if !strings.Contains(content, kept) {
			w.t.Errorf("the %s lacks %q", place, kept)
		}
		for _, secret := range secrets {
			for _, form := range []string{secret, base64.RawStdEncoding.EncodeToString([]byte(secret))} {
				if at := strings.Index(content, form); at >= 0 {
					w.t.Errorf("the %s holds %s: %q", place, secret, content[max(0, at-60):at+len(form)])
				}
			}
		}
	}
}

func TestCredentialsAreRelayedAndNotKept(t *testing.T) {
	const secret, prompt = "dummy-5ecret-0123456789", "Any blue mugs?"
	header := func(name, prefix string) func(*http.Request) bool {
		return func(r *http.Request) bool { return r.Header.Get(name) == prefix+secret }
	}
	query := func(r *http.Request) bool { return r.URL.Query().Get("api_key") == secret }
	password := func(r *http.Request) bool { _, got, _ := r.BasicAuth(); return got == secret }
	for _, c := range []struct {
		name string
		// variable is set, with HOST standing for the provider's.
		variable string
		command  []string
		arrived  func(*http.Request) bool
	}{
		{"key", "OPENAI_API_KEY=" + secret, []string{"agent"}, header("Authorization", "Bearer ")},
		{"header", "X=" + secret, []string{"sh", "-c", `agent -header "X-Gateway-Token: $X" "$0"`}, header("X-Gateway-Token", "")},
		{"query", "X=" + secret, []string{"sh", "-c", `agent -url "$RETAKE_URL?api_key=$X" "$0"`}, query},
		{"base URL's password", "OPENAI_BASE_URL=http://me:" + secret + "@HOST/v1", []string{"agent"}, password},
		{"base URL's query", "OPENAI_BASE_URL=http://HOST/v1?api_key=" + secret, []string{"agent"}, query},
		{"variable in an argument", "SHOP_TOKEN=" + secret, []string{"agent", "-api-key", secret}, header("Authorization", "Bearer ")},
		{"key as an argument", "X=", []string{"agent", "--api-key", secret}, header("Authorization", "Bearer ")},
		{"header as an argument", "X=", []string{"agent", "-header", "X-Api-Key: " + secret}, header("X-Api-Key", "")},
		{"other header as an argument", "X=", []string{"agent", "-header", "X-Gateway-Token: " + secret}, header("X-Gateway-Token", "")},
		{"key in a shell command", "X=", []string{"sh", "-c", "agent --api-key " + secret + ` "$0"`}, header("Authorization", "Bearer ")},
		{"key set by env", "X=", []string{"env", "OPENAI_API_KEY=" + secret, "agent"}, header("Authorization", "Bearer ")},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDesk(t)
			// Like some real providers, this one repeats the credential in its reply.
			provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !c.arrived(r) {
					t.Errorf("the provider did not get the credential: %s %v", r.URL, r.Header)
				}
				w.Header().Set("Set-Cookie", "session=dummy-cookie-0123456789")
				http.Error(w, `{"error":{"message":"Incorrect key: `+secret+`"}}`, http.StatusUnauthorized)
			}))
			defer provider.Close()
			live := d.with("OPENAI_BASE_URL="+provider.URL+"/v1", strings.ReplaceAll(c.variable, "HOST", provider.Listener.Addr().String()))
			r := live.run(append(append([]string{"record", "--"}, c.command...), prompt)...).exits(3).says("Incorrect key: " + secret)
			same(t, "times that the secret was printed", 1, strings.Count(r.stderr, secret))
			d.wantKept(prompt, secret, "dummy-cookie")
			d.ok("replay", "last", "--no-sandbox").says("identical")
		})
	}
}

func TestReplayGivesTheCommandNoKey(t *testing.T) {
	d := newDesk(t)
	const script = `echo "$OPENAI_API_KEY $ANTHROPIC_API_KEY"; agent hello`
	d.ok("record", "--", "sh", "-c", script).says(providertest.OpenAIKey, providertest.AnthropicKey)
	if r := d.ok("replay", "last", "--no-sandbox").says("placeholder"); strings.Contains(r.stdout, "dummy-key") {
		t.Errorf("the replay had a real key:\n%s", r)
	}
}

func TestRecordedEscapesAreInert(t *testing.T) {
	d := newDesk(t)
	const escapes = "\x1b]0;title\a\x1b[2J\u009b31m\r\u202e"
	d.write("text", escapes)
	d.ok("record", "--name", "calm", "--", "agent", doing("echo calm"))
	d.ok("record", "--name", "loud", "--", "agent", doing("cat text; cp text 'name"+escapes+"'"))
	for _, args := range [][]string{
		{"ls"}, {"show", "loud"}, {"show", "loud", "1"}, {"show", "loud", "2"}, {"show", "loud", "3"}, {"show", escapes},
		{"diff", "calm", "loud"}, {"__complete", "show", ""},
	} {
		r := d.run(args...).says("title")
		if at := strings.IndexAny(r.stdout+r.stderr, "\x1b\a\u009b\r\u202e"); at >= 0 {
			t.Errorf("retake %q printed a control character at byte %d: %q", args, at, r.stdout+r.stderr)
		}
	}
	d.ok("show", "loud", "2", "--json").has("result.output", escapes)
}
