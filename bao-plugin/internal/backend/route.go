package backend

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// fields describes the fields of a request or a response.
type fields map[string]*framework.FieldSchema

func field(kind framework.FieldType, description string) *framework.FieldSchema {
	return &framework.FieldSchema{Type: kind, Description: description}
}

func (f fields) with(more fields) fields {
	all := fields{}
	maps.Copy(all, f)
	maps.Copy(all, more)
	return all
}

// segment matches one part of a path. It matches bad names too, so that they get a reason and not a bare 404.
func segment(name string) string { return "(?P<" + name + ">[^/]+)" }

var anySegment = regexp.MustCompile(`\(\?P<\w+>\[\^/\]\+\)`)

// glob returns the route's pattern as the host's list of unauthenticated paths takes it.
func (r route) glob() string { return anySegment.ReplaceAllString(r.pattern, "+") }

type handler func(context.Context, *call) (*logical.Response, error)

type operations map[logical.Operation]operation

// route is one path of the API.
type route struct {
	pattern string
	// name makes the route's operation IDs in OpenAPI.
	name string
	// segments describes the parts of the path that pattern captures.
	segments fields
	synopsis string
	help     string
	// public routes need no token.
	public     bool
	operations operations
}

type operation struct {
	summary string
	takes   fields
	// takesAny leaves it to the handler to read the body, and to refuse it.
	takesAny bool
	// operatorOnly is the fields that only the operator's path takes.
	operatorOnly fields
	// returns is nil for an answer with no body.
	returns fields
	handle  handler
}

// path gives every route the same rules: unknown fields are errors, and refusals get their status. Every request goes
// to the active node, so that a caller always reads what was last written.
func (r route) path() *framework.Path {
	path := &framework.Path{
		Pattern:         r.pattern,
		Fields:          r.segments.with(nil),
		Operations:      map[logical.Operation]framework.OperationHandler{},
		HelpSynopsis:    r.synopsis,
		HelpDescription: r.help,
		DisplayAttrs:    &framework.DisplayAttributes{OperationPrefix: "tenant-pki", OperationSuffix: r.name},
	}
	for kind, op := range r.operations {
		path.TakesArbitraryInput = path.TakesArbitraryInput || op.takesAny
		for name, schema := range op.takes {
			described := *schema
			described.Query = r.operations[logical.UpdateOperation].takes[name] == nil
			path.Fields[name] = &described
		}
		responses := map[int][]framework.Response{http.StatusOK: {{Description: "OK", Fields: op.returns}}}
		if op.returns == nil {
			responses = map[int][]framework.Response{http.StatusNoContent: {{Description: "Done"}}}
		}
		path.Operations[kind] = &framework.PathOperation{
			Summary:                     op.summary,
			Responses:                   responses,
			Callback:                    op.serve,
			ForwardPerformanceStandby:   true,
			ForwardPerformanceSecondary: true,
		}
	}
	return path
}

func (op operation) serve(ctx context.Context, req *logical.Request, data *framework.FieldData) (*logical.Response, error) {
	var response *logical.Response
	err := op.checkFields(req)
	if err == nil {
		response, err = op.handle(ctx, &call{request: req, data: data})
	}
	if !refusal.Is(err) {
		return response, err
	}
	message := refusal.CodeOf(err).Mark(err.Error())
	status := refusal.Status(err)
	switch {
	case status == http.StatusForbidden:
		// The host knows its sentinel errors only when they are not wrapped.
		return logical.ErrorResponse("%s", message), logical.ErrPermissionDenied
	case status == http.StatusNotFound && req.Operation != logical.UpdateOperation:
		// A write gets 400 instead. Clients take its 404 to mean that the path or the mount does not exist.
		return nil, logical.CodedError(http.StatusNotFound, "%s", message)
	case status == http.StatusTooManyRequests:
		return nil, busyError(err)
	}
	return logical.ErrorResponse("%s", message), nil
}

// busyError is a full queue's refusal in the form that makes the host answer 429.
func busyError(refused error) error {
	return logical.CodedError(http.StatusTooManyRequests, "%s", refusal.CodeOf(refused).Mark(refused.Error()))
}

func (op operation) checkFields(req *logical.Request) error {
	if op.takesAny {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(req.Data)) {
		if op.takes[name] != nil || name == "list" && req.Operation == logical.ListOperation {
			continue
		}
		if op.operatorOnly[name] != nil {
			return refusal.Invalid("only the operator can write %s, under tenants/<tenant>: leave it out", name)
		}
		if len(op.takes) == 0 {
			return refusal.Invalid("unknown field %s: this request takes no fields", refusal.Quote(name))
		}
		return refusal.Invalid("unknown field %s: this request takes %s", refusal.Quote(name),
			strings.Join(slices.Sorted(maps.Keys(op.takes)), ", "))
	}
	return nil
}
