package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
)

var errorPage = MustParse(ownTemplates, nil, "templates/error.html")

// Problem is an error that says what its page is to be.
type Problem struct {
	Status      int
	Title, Text string
	// Detail is the cause in a server's own words, if Text does not have it.
	Detail string
}

func (p *Problem) Error() string { return p.Text }

// NotFound is the error of a URL that leads to nothing.
func NotFound(format string, args ...any) error {
	return &Problem{Status: http.StatusNotFound, Title: "Not found", Text: fmt.Sprintf(format, args...)}
}

// Forbidden is the error of a page that is not for this visitor.
func Forbidden(format string, args ...any) error {
	return &Problem{Status: http.StatusForbidden, Title: "Not allowed", Text: fmt.Sprintf(format, args...)}
}

// Explain words an error for a page.
func Explain(err error) string {
	problem := ProblemOf(err)
	if isOutage(err) {
		return problem.Title + ". " + problem.Text
	}
	return problem.Text
}

// isOutage tells a server that is away from one that has answered, even if its answer is to try later.
func isOutage(err error) bool {
	return ProblemOf(err).Status == http.StatusServiceUnavailable
}

// ProblemOf returns what the error page says of an error.
func ProblemOf(err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	text := err.Error()
	call, isCall := errors.AsType[*api.Error](err)
	if isCall {
		text = strings.Replace(text, call.Error(), call.Message, 1) // The path in OpenBao means nothing to a visitor.
	}
	outage := func(title, advice string) *Problem {
		return &Problem{http.StatusServiceUnavailable, title, advice, text}
	}
	code := api.CodeOf(err)
	switch {
	case code == api.CodeUnavailable && strings.Contains(text, "is sealed"):
		return outage("OpenBao is sealed", "Names go on resolving, but the console can do nothing until the operator unseals it.")
	case code == api.CodeUnreachable:
		return outage("OpenBao does not answer", "Names go on resolving. Try again in a moment, or tell the operator.")
	case api.IsTemporary(err):
		return outage("OpenBao cannot answer now", "Try again in a moment, or tell the operator.")
	case fault.Is(err, fault.KindUnavailable):
		return outage("The DNS server is not available", "Try again in a moment, or tell the operator.")
	case errors.Is(err, context.DeadlineExceeded):
		return outage("That took too long", "A server did not answer in time. If you made a change, look whether it is there.")
	case code == api.CodeNotFound, code == api.CodeUnknownTenant:
		return &Problem{Status: http.StatusNotFound, Title: "Not found", Text: text}
	case api.StatusOf(err) == http.StatusForbidden:
		return &Problem{Status: http.StatusForbidden, Title: "Not allowed", Text: text}
	case fault.Is(err, fault.KindUsage), fault.Is(err, fault.KindRefused), fault.Is(err, fault.KindAttention):
		return &Problem{Status: http.StatusUnprocessableEntity, Title: "That did not work", Text: text}
	}
	return &Problem{Status: http.StatusInternalServerError, Title: "Something went wrong", Text: text}
}

// Fail answers with the page of an error.
func (r *Request) Fail(err error) {
	problem := ProblemOf(err)
	clear(r.Form.Errors)
	if err := r.RenderStatus(problem.Status, errorPage, problem.Title, problem); err != nil {
		http.Error(r.Writer, problem.Text, problem.Status)
	}
}
