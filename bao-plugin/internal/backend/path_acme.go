package backend

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acmeapi"
)

// acmePaths hands the requests under acme/ to the ACME server.
type acmePaths struct{ server *acmeapi.Server }

func (p acmePaths) routes() []route {
	var routes []route
	for _, resource := range p.server.Resources() {
		r := route{
			pattern:  strings.Replace(resource.Path, acmeapi.IDPlaceholder, segment("id"), 1),
			name:     "acme-" + resource.Name,
			synopsis: resource.Synopsis,
			help: "For ACME clients (RFC 8555), which start at acme/directory. " +
				"The answer is an ACME resource, not JSON in the usual envelope. No token is needed.",
			public: true,
			operations: operations{
				logical.ReadOperation:   p.operation(resource, http.MethodGet),
				logical.UpdateOperation: p.operation(resource, http.MethodPost),
			},
		}
		if resource.Allows(http.MethodHead) {
			r.operations[logical.HeaderOperation] = p.operation(resource, http.MethodHead)
		}
		if r.pattern != resource.Path {
			r.segments = fields{"id": field(framework.TypeString, "The resource's ID.")}
		}
		routes = append(routes, r)
	}
	return routes
}

func (p acmePaths) operation(resource acmeapi.Resource, method string) operation {
	serve := func(ctx context.Context, c *call) (*logical.Response, error) {
		request := acmeapi.Request{Method: method, Path: c.request.Path, ID: get[string](c, "id"), Body: c.request.Data}
		if c.request.Connection != nil {
			request.RemoteAddr = c.request.Connection.RemoteAddr
		}
		answer, err := p.server.Serve(ctx, resource, request)
		if err != nil {
			return nil, err
		}
		// A host wants a type and a body that is not null, even where there is nothing to send.
		response := rawResponse(cmp.Or(answer.ContentType, "text/plain"), append([]byte{}, answer.Body...))
		response.Data[logical.HTTPStatusCode] = answer.Status
		response.Data[logical.HTTPCacheControlHeader] = "no-store"
		response.Headers = answer.Header
		return response, nil
	}
	summary := resource.Synopsis
	if !resource.Allows(method) {
		summary = "Refused with 405."
	}
	return operation{summary: summary, takesAny: true, returns: fields{}, handle: serve}
}
