package investigator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retake/retake/internal/agent"
)

const (
	toolPulls    = "get_recent_prs"
	toolDiff     = "get_pr_diff"
	toolComments = "get_pr_comments"
	toolCommits  = "get_commit_history"
)

type pullsArguments struct {
	Repo  string `json:"repo" jsonschema:"The repository under investigation, as the first message names it."`
	Limit int    `json:"limit,omitempty" jsonschema:"How many pull requests to list: 20 unless given, and at most 300."`
}

type pullArguments struct {
	Repo string `json:"repo" jsonschema:"The repository under investigation, as the first message names it."`
	// ID is of any type because models write 7, "7" and "#7".
	ID any `json:"pr_id" jsonschema:"The pull request's number, such as 123."`
}

type commitsArguments struct {
	Repo  string `json:"repo" jsonschema:"The repository under investigation, as the first message names it."`
	Since string `json:"since,omitempty" jsonschema:"List only commits from this date or time on, such as 2025-03-01 or 2025-03-01T09:30:00Z."`
}

type pullsResult struct {
	Pulls []pull `json:"pull_requests"`
	Note  string `json:"note,omitempty"`
}

type commentsResult struct {
	Comments []comment `json:"comments"`
	Note     string    `json:"note,omitempty"`
}

type commitsResult struct {
	Commits []commit `json:"commits"`
	Note    string   `json:"note,omitempty"`
}

// Tools returns the four tools that read r. Their names, descriptions and
// schemas do not depend on r, which may be nil where no tool will run.
func Tools(r Repository) []agent.Tool {
	t := reader{r}
	return []agent.Tool{
		declare(toolPulls, "List the repository's pull requests, the most recently active first. Each has its number, "+
			"title, author, state (open, merged or closed), base branch, dates and description, but not its code.", t.pulls),
		declare(toolDiff, "Get the unified diff of one pull request. Text in square brackets at its start or end "+
			"says what is missing from a diff that is too large to return whole.", t.diff),
		declare(toolComments, "Get the discussion of one pull request, oldest first: its comments, "+
			"the comments on lines of its code, and its reviews with their verdicts.", t.comments),
		declare(toolCommits, "List the commits on the repository's default branch, newest first, with their authors, "+
			"dates and messages. Use it to see when changes landed, and to find releases and reverts.", t.commits),
	}
}

// declare panics if In has no schema, which is a fault in this file and not in any input.
func declare[In, Out any](name, description string, fn func(context.Context, In) (Out, error)) agent.Tool {
	tool, err := agent.NewTool(name, description, fn)
	if err != nil {
		panic(err)
	}
	return tool
}

// A reader checks a tool's arguments, asks the repository, and bounds the result.
type reader struct{ repo Repository }

func (r reader) check(asked string) error {
	if r.repo == nil {
		return errors.New("no repository is open")
	}
	return checkRepo(r.repo, asked)
}

func (r reader) number(in pullArguments) (int, error) {
	if err := r.check(in.Repo); err != nil {
		return 0, err
	}
	return parseNumber(in.ID)
}

func (r reader) pulls(ctx context.Context, in pullsArguments) (pullsResult, error) {
	if err := r.check(in.Repo); err != nil {
		return pullsResult{}, err
	}
	switch {
	case in.Limit < 0:
		return pullsResult{}, fmt.Errorf("limit %d is negative: give 1 to %d, or leave it out", in.Limit, maxItems)
	case in.Limit == 0:
		in.Limit = defaultPulls
	}
	list, err := r.repo.pulls(ctx, min(in.Limit, maxItems))
	if err != nil {
		return pullsResult{}, err
	}
	for i, p := range list.items {
		list.items[i].Description = clip(p.Description, maxSummary)
	}
	list = list.fitted()
	out := pullsResult{Pulls: list.items}
	switch n := len(list.items); {
	case list.more && n == in.Limit && n < maxItems:
		out.Note = fmt.Sprintf("There are more than these %d: a higher limit lists older ones.", n)
	case list.more:
		out.Note = fmt.Sprintf("The list is cut at %d. Older pull requests can still be read by number.", n)
	}
	return out, nil
}

func (r reader) diff(ctx context.Context, in pullArguments) (string, error) {
	number, err := r.number(in)
	if err != nil {
		return "", err
	}
	diff, err := r.repo.diff(ctx, number)
	if err == nil && diff == "" {
		return "[This pull request changes no files.]", nil
	}
	return clipDiff(diff), err
}

func (r reader) comments(ctx context.Context, in pullArguments) (commentsResult, error) {
	number, err := r.number(in)
	if err != nil {
		return commentsResult{}, err
	}
	list, err := r.repo.comments(ctx, number)
	if err != nil {
		return commentsResult{}, err
	}
	for i, c := range list.items {
		list.items[i].Body = clip(c.Body, maxComment)
	}
	list = list.fitted()
	out := commentsResult{Comments: list.items}
	if list.more {
		out.Note = fmt.Sprintf("The list is cut at %d: later comments are missing.", len(list.items))
	}
	return out, nil
}

func (r reader) commits(ctx context.Context, in commitsArguments) (commitsResult, error) {
	if err := r.check(in.Repo); err != nil {
		return commitsResult{}, err
	}
	since, err := parseSince(in.Since, r.repo.now())
	if err != nil {
		return commitsResult{}, err
	}
	list, err := r.repo.commits(ctx, since)
	if err != nil {
		return commitsResult{}, err
	}
	for i, c := range list.items {
		list.items[i].Message = clip(c.Message, maxSummary)
	}
	list = list.fitted()
	out := commitsResult{Commits: list.items}
	switch {
	case list.more:
		out.Note = fmt.Sprintf("The list is cut at the newest %d: older commits are missing.", len(list.items))
	case len(list.items) == 0 && !since.IsZero():
		out.Note = fmt.Sprintf("There is no commit since %s. Give an earlier date, or none.", since.Format(time.RFC3339))
	}
	return out, nil
}
