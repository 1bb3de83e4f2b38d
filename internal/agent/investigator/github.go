package investigator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/retake/retake/internal/settings"
)

const (
	tokenVar   = "GITHUB_TOKEN"
	addressVar = "GITHUB_API_URL"
	publicAPI  = "https://api.github.com"

	requestTimeout = time.Minute
	// pageSize is the largest that GitHub allows.
	pageSize = 100
)

// GitHub returns the repository that repo names, as OWNER/NAME or by its address
// on github.com. It is read with GITHUB_TOKEN, from GITHUB_API_URL if that is
// set. GitHub itself makes no request.
func GitHub(s settings.Settings, repo string) (Repository, error) {
	owner, name, err := parseName(repo)
	if err != nil {
		return nil, err
	}
	address, err := settings.Provider{DefaultURL: publicAPI}.Address(s.Lookup(addressVar), nil)
	if err != nil {
		return nil, err
	}
	token, err := tokenFor(s, address)
	if err != nil {
		return nil, fmt.Errorf("read %s/%s: %w", owner, name, err)
	}
	// The client's own check of rate limits is off: a pacer does that, as GitHub documents it.
	client, err := github.NewClient(github.WithURLs(new(address.Origin()+address.URL.Path), nil),
		github.WithAuthToken(token), github.WithTimeout(requestTimeout),
		github.WithUserAgent("retake"), github.WithDisableRateLimitCheck())
	if err != nil {
		return nil, fmt.Errorf("set up a client for %s: %w", address, err)
	}
	return &hub{owner: owner, name: name, client: client, pacer: pacer{now: time.Now, sleep: sleep}}, nil
}

// Check returns an error if GitHub refuses the token or does not know the
// repository, so that no model is paid to find that out. Any other failure may
// pass, and is left for the tools to report.
func Check(ctx context.Context, r Repository) error {
	h, ok := r.(*hub)
	if !ok {
		return nil
	}
	_, _, err := h.client.PullRequests.List(ctx, h.owner, h.name, &github.PullRequestListOptions{ListOptions: github.ListOptions{PerPage: 1}})
	if status, _ := refusal(err); status == http.StatusUnauthorized || status == http.StatusNotFound {
		return h.explain("the pull requests", err)
	}
	return nil
}

// tokenFor returns the token that may go to address. A .env file may have come
// with a stranger's folder, so it cannot send the environment's token elsewhere.
func tokenFor(s settings.Settings, address settings.Address) (string, error) {
	tokens := s.Lookup(tokenVar)
	if len(tokens) == 0 {
		return "", fmt.Errorf("set %s to a token that can read its contents and pull requests", tokenVar)
	}
	trusted := address.Origin() == publicAPI || address.From.Source == settings.Environment
	for _, token := range tokens {
		if trusted || token.Source != settings.Environment {
			return token.Text, nil
		}
	}
	return "", fmt.Errorf("%s from the environment is not sent to %s: set %s in the environment too, or put a token in that file",
		tokenVar, address, addressVar)
}

// A hub is a repository on GitHub.
type hub struct {
	owner, name string
	client      *github.Client
	pacer       pacer
}

func (h *hub) Name() string { return h.owner + "/" + h.name }

func (h *hub) now() time.Time { return h.pacer.now() }

func (h *hub) pulls(ctx context.Context, limit int) (listing[pull], error) {
	found, err := pages(ctx, h, limit, func(page github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
		return h.client.PullRequests.List(ctx, h.owner, h.name,
			&github.PullRequestListOptions{State: "all", Sort: "updated", Direction: "desc", ListOptions: page})
	})
	list := listing[pull]{more: found.more}
	for _, p := range found.items {
		state := p.GetState()
		if !p.GetMergedAt().IsZero() {
			state = stateMerged
		}
		list.items = append(list.items, pull{
			Number: p.GetNumber(), Title: p.GetTitle(), Author: p.GetUser().GetLogin(), State: state, Base: p.GetBase().GetRef(),
			CreatedAt: p.GetCreatedAt().Time, MergedAt: p.GetMergedAt().Time, Description: p.GetBody(),
		})
	}
	return list, h.explain("the pull requests", err)
}

func (h *hub) diff(ctx context.Context, number int) (string, error) {
	var diff string
	err := h.pacer.do(ctx, func() (resp *github.Response, err error) {
		diff, resp, err = h.client.PullRequests.GetRaw(ctx, h.owner, h.name, number, github.RawOptions{Type: github.Diff})
		return resp, err
	})
	if status, message := refusal(err); status == http.StatusNotAcceptable || status == http.StatusUnprocessableEntity {
		diff, err = h.diffByFile(ctx, number, message)
	}
	return diff, h.explain(fmt.Sprintf("the diff of #%d", number), err)
}

// diffByFile puts together a diff that GitHub has refused to return whole, under
// a note of what is missing from it.
func (h *hub) diffByFile(ctx context.Context, number int, why string) (string, error) {
	files, err := pages(ctx, h, maxFiles, func(page github.ListOptions) ([]*github.CommitFile, *github.Response, error) {
		return h.client.PullRequests.ListFiles(ctx, h.owner, h.name, number, &page)
	})
	if err != nil {
		return "", err
	}
	var diff strings.Builder
	var bare []string
	for _, f := range files.items {
		if f.GetPatch() == "" {
			bare = append(bare, fmt.Sprintf("%s (%s, +%d -%d)", f.GetFilename(), f.GetStatus(), f.GetAdditions(), f.GetDeletions()))
			continue
		}
		from, to := "a/"+cmp.Or(f.GetPreviousFilename(), f.GetFilename()), "b/"+f.GetFilename()
		fmt.Fprintf(&diff, "%s%s %s\n", fileHeading, from, to)
		switch f.GetStatus() {
		case "added":
			from = "/dev/null"
		case "removed":
			to = "/dev/null"
		}
		fmt.Fprintf(&diff, "--- %s\n+++ %s\n%s\n", from, to, strings.TrimSuffix(f.GetPatch(), "\n"))
	}
	note := fmt.Sprintf("[GitHub would not return this diff whole (%s), so it is put together from the list of files.", why)
	if files.more {
		note += fmt.Sprintf(" Files after the first %d are missing.", len(files.items))
	}
	if len(bare) > 0 {
		note += " GitHub gives no patch for these, which are binary, too large or only renamed: " + clip(strings.Join(bare, ", "), maxNames)
	}
	return note + "]\n" + diff.String(), nil
}

func (h *hub) comments(ctx context.Context, number int) (listing[comment], error) {
	what := fmt.Sprintf("the comments on #%d", number)
	// Reviews come first: unlike comments, they do not exist for a number that is an issue's.
	reviews, err := pages(ctx, h, maxItems, func(page github.ListOptions) ([]*github.PullRequestReview, *github.Response, error) {
		return h.client.PullRequests.ListReviews(ctx, h.owner, h.name, number, &page)
	})
	if err != nil {
		return listing[comment]{}, h.explain(what, err)
	}
	onLines, err := pages(ctx, h, maxItems, func(page github.ListOptions) ([]*github.PullRequestComment, *github.Response, error) {
		return h.client.PullRequests.ListComments(ctx, h.owner, h.name, number, &github.PullRequestListCommentsOptions{ListOptions: page})
	})
	if err != nil {
		return listing[comment]{}, h.explain(what, err)
	}
	general, err := pages(ctx, h, maxItems, func(page github.ListOptions) ([]*github.IssueComment, *github.Response, error) {
		return h.client.Issues.ListComments(ctx, h.owner, h.name, number, &github.IssueListCommentsOptions{ListOptions: page})
	})
	if err != nil {
		return listing[comment]{}, h.explain(what, err)
	}

	var all []comment
	for _, c := range general.items {
		all = append(all, comment{Author: c.GetUser().GetLogin(), CreatedAt: c.GetCreatedAt().Time, Kind: "comment", Body: c.GetBody()})
	}
	for _, c := range onLines.items {
		all = append(all, comment{
			Author: c.GetUser().GetLogin(), CreatedAt: c.GetCreatedAt().Time, Kind: "review_comment",
			Path: c.GetPath(), Line: cmp.Or(c.GetLine(), c.GetOriginalLine()), Body: c.GetBody(),
		})
	}
	for _, r := range reviews.items {
		// A pending review is a draft, and one with no verdict or text only holds comments on lines.
		if kind := strings.ToLower(r.GetState()); kind != "pending" && (kind != "commented" || r.GetBody() != "") {
			all = append(all, comment{Author: r.GetUser().GetLogin(), CreatedAt: r.GetSubmittedAt().Time, Kind: kind, Body: r.GetBody()})
		}
	}
	slices.SortStableFunc(all, func(a, b comment) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return listing[comment]{all, reviews.more || onLines.more || general.more}, nil
}

func (h *hub) commits(ctx context.Context, since time.Time) (listing[commit], error) {
	const shortSHA = 12
	if since.Unix() < 0 {
		since = time.Time{} // GitHub reads no date before 1970
	}
	found, err := pages(ctx, h, maxItems, func(page github.ListOptions) ([]*github.RepositoryCommit, *github.Response, error) {
		return h.client.Repositories.ListCommits(ctx, h.owner, h.name, &github.CommitsListOptions{Since: since, ListOptions: page})
	})
	list := listing[commit]{more: found.more}
	for _, c := range found.items {
		list.items = append(list.items, commit{
			SHA:    fmt.Sprintf("%.*s", shortSHA, c.GetSHA()),
			Author: cmp.Or(c.GetAuthor().GetLogin(), c.GetCommit().GetAuthor().GetName()),
			// The committer's date is when the change landed; the author's may be much earlier.
			Date:    c.GetCommit().GetCommitter().GetDate().Time,
			Message: c.GetCommit().GetMessage(),
		})
	}
	return list, h.explain("the commits", err)
}

// pages reads a list, one page after another, until it ends or has limit items.
func pages[T any](ctx context.Context, h *hub, limit int, get func(github.ListOptions) ([]T, *github.Response, error)) (listing[T], error) {
	var all []T
	page := github.ListOptions{PerPage: min(limit, pageSize)}
	for {
		var items []T
		var resp *github.Response
		err := h.pacer.do(ctx, func() (_ *github.Response, err error) {
			items, resp, err = get(page)
			return resp, err
		})
		if err != nil {
			return listing[T]{}, err
		}
		all = append(all, items...)
		if len(all) >= limit || len(items) == 0 || resp.NextPage == 0 {
			return listing[T]{all[:min(limit, len(all))], len(all) > limit || resp.NextPage != 0}, nil
		}
		page.Page = resp.NextPage
	}
}

// refusal returns the status and message with which GitHub answered, or 0 if err is no answer.
func refusal(err error) (status int, message string) {
	if e, ok := errors.AsType[*github.ErrorResponse](err); ok && e.Response != nil {
		return e.Response.StatusCode, clip(cmp.Or(e.Message, http.StatusText(e.Response.StatusCode)), maxSummary)
	}
	return 0, ""
}

// explain says what could not be read, and what to do about it. It passes nil through.
func (h *hub) explain(what string, err error) error {
	if err == nil {
		return nil
	}
	switch status, message := refusal(err); status {
	case 0:
	case http.StatusUnauthorized:
		err = fmt.Errorf("GitHub refused the token (401 %s): check that %s is right and has not expired", message, tokenVar)
	case http.StatusForbidden:
		err = fmt.Errorf("GitHub denied access (403 %s): %s needs to read the repository's contents and pull requests", message, tokenVar)
	case http.StatusNotFound:
		err = fmt.Errorf("not found (404): there is no such repository or pull request, or it is private and %s has no access to it", tokenVar)
	default:
		err = fmt.Errorf("GitHub answered %d %s", status, message)
	}
	return fmt.Errorf("read %s in %s: %w", what, h.Name(), err)
}
