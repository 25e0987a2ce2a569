package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/profile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// The paths of ACME's resources. Clients store the URLs of accounts, so those never change.
const (
	acmeDirectory   = "acme/directory"
	acmeNewNonce    = "acme/new-nonce"
	acmeNewAccount  = "acme/new-account"
	acmeNewOrder    = "acme/new-order"
	acmeRevokeCert  = "acme/revoke-cert"
	acmeKeyChange   = "acme/key-change"
	acmeRenewalInfo = "acme/renewal-info"
	acmeAccount     = "acme/account/"
	acmeOrder       = "acme/order/"
	acmeAuthz       = "acme/authz/"
	acmeCert        = "acme/cert/"
)

// acmeCall is one ACME request.
type acmeCall struct {
	*call
	config site.Config
}

func (c acmeCall) url(path ...string) string { return c.config.BaseURL + "/" + strings.Join(path, "") }

// acmeReply is an answer, before the headers that all have.
type acmeReply struct {
	status                            int
	contentType, location, retryAfter string
	body                              []byte
}

func jsonReply[T any](status int, location string, object T) (acmeReply, error) {
	body, err := json.Marshal(object)
	return acmeReply{status: status, contentType: "application/json", location: location, body: body}, err
}

type acmeHandler func(context.Context, acmeCall) (acmeReply, error)

func (b *backend) acmeRoutes() []route {
	// get is nil for a resource that takes signed requests alone, and post for one that takes none.
	resource := func(pattern, name, synopsis string, get, post acmeHandler) route {
		r := route{
			pattern: pattern, name: "acme-" + name, synopsis: synopsis, public: true,
			help: "For ACME clients (RFC 8555), which start at acme/directory. The answer is an ACME resource, not JSON in the usual envelope. No token is needed.",
			operations: map[logical.Operation]operation{
				logical.ReadOperation:   b.acmeOperation(synopsis, get),
				logical.UpdateOperation: b.acmeOperation(synopsis, post),
			},
		}
		if get != nil {
			r.operations[logical.HeaderOperation] = r.operations[logical.ReadOperation]
		}
		if anySegment.MatchString(pattern) {
			r.segments = fields{"id": field(framework.TypeString, "The resource's ID.")}
		}
		return r
	}
	asGet := func(get acmeHandler) acmeHandler {
		return b.asAccount(func(ctx context.Context, s acmeSession) (acmeReply, error) {
			if err := s.payload.RequireGet(); err != nil {
				return acmeReply{}, err
			}
			return get(ctx, s.acmeCall)
		})
	}
	id := segment("id")
	return []route{
		resource(acmeDirectory, "directory", "The ACME directory.", readDirectory, asGet(readDirectory)),
		resource(acmeNewNonce, "nonce", "A nonce for an ACME request.", newNonce, asGet(newNonce)),
		resource(acmeNewAccount, "new-account", "Make or find an ACME account.", nil, b.newAccount),
		resource(acmeAccount+id, "account", "Read, change or deactivate an ACME account.", nil, b.asAccount(postAccount)),
		resource(acmeAccount+id+"/orders", "orders", "An ACME account's orders.", nil, b.asAccount(listOrders)),
		resource(acmeKeyChange, "key-change", "Change an ACME account's key.", nil, b.asAccount(changeAccountKey)),
		resource(acmeNewOrder, "new-order", "Order a certificate.", nil, b.asAccount(b.newOrder)),
		resource(acmeOrder+id, "order", "An ACME order.", nil, b.asAccount(readOrder)),
		resource(acmeOrder+id+"/finalize", "finalize", "Send the CSR for an ACME order.", nil, b.asAccount(b.finalize)),
		resource(acmeAuthz+id, "authorization", "Read or give up an ACME authorization.", nil, b.asAccount(postAuthorization)),
		resource(acmeCert+id, "certificate", "A certificate with its chain.", nil, b.asAccount(b.downloadCert)),
		resource(acmeRevokeCert, "revocation", "Revoke a certificate, as an ACME account or with its own key.", nil, b.revokeCert),
		resource(acmeRenewalInfo+"/"+id, "renewal-info", "When to renew a certificate (RFC 9773).", b.renewalInfo, nil),
	}
}

// acmeOperation gives every ACME resource the same manners. An error becomes a problem document here, since a host would
// answer it in its own form, and without a nonce.
func (b *backend) acmeOperation(summary string, handle acmeHandler) operation {
	if handle == nil {
		summary = "Refused with 405."
		handle = func(context.Context, acmeCall) (acmeReply, error) {
			return acmeReply{}, acme.Malformed.Because("this resource does not take this method: read renewal information with GET, and all else with a signed POST").WithStatus(http.StatusMethodNotAllowed)
		}
	}
	return operation{summary: summary, takesAny: true, returns: fields{}, handle: func(ctx context.Context, plain *call) (*logical.Response, error) {
		var reply acmeReply
		c, headers := acmeCall{call: plain}, http.Header{}
		config, err := b.registry.Config(ctx)
		switch {
		case err != nil:
		case config == nil || !config.ACME:
			err = acme.NotFound("%s", errACMEOff)
		default:
			c.config = *config
			reply, err = handle(ctx, c)
			if c.request.Path != acmeDirectory {
				headers.Set("Link", "<"+c.url(acmeDirectory)+`>;rel="index"`)
			}
		}
		if c.request.Operation == logical.UpdateOperation || c.request.Path == acmeNewNonce && err == nil {
			headers.Set("Replay-Nonce", b.nonces.New())
		}
		if err != nil {
			problem := b.problemOf(err)
			if reply, err = jsonReply(problem.Status, problem.Location, problem); err != nil {
				return nil, err
			}
			reply.contentType = "application/problem+json"
			if problem.RetryAfter > 0 {
				reply.retryAfter = strconv.Itoa(int(problem.RetryAfter / time.Second))
			}
		}
		for name, value := range map[string]string{"Location": reply.location, "Retry-After": reply.retryAfter} {
			if value != "" {
				headers.Set(name, value)
			}
		}
		// A host wants a type and a body that is not null, even where there is nothing to send.
		response := rawResponse(cmp.Or(reply.contentType, "text/plain"), append([]byte{}, reply.body...))
		response.Data[logical.HTTPStatusCode], response.Data[logical.HTTPCacheControlHeader] = reply.status, "no-store"
		response.Headers = headers
		return response, nil
	}}
}

var errACMEOff = refusal.Invalid("ACME is off: the operator must write acme=true to config")

// limitRetry is how long a client waits at max_certs. It is not the time until a certificate ends, which may be months,
// since the operator can raise the limit before that.
const limitRetry = time.Hour

// problemOf keeps the engine's own faults from callers, who have no token.
func (b *backend) problemOf(err error) *acme.Problem {
	if problem, ok := errors.AsType[*acme.Problem](err); ok {
		return problem
	}
	switch {
	case !refusal.Is(err):
		b.Logger().Error("an ACME request failed", "error", err)
		return acme.ServerInternal.Because("the engine or its storage failed, and the server's log has the cause: send the request again")
	case errors.Is(err, profile.ErrCSR):
		return acme.BadCSR.Because("%s", err)
	case refusal.CodeOf(err) == api.CodeLimitReached:
		return acme.Limited(err, limitRetry)
	case refusal.Status(err) == http.StatusForbidden:
		return acme.Unauthorized.Because("%s", err)
	case refusal.Status(err) == http.StatusNotFound:
		return acme.NotFound("%s", err)
	}
	return acme.Malformed.Because("%s", err)
}

func readDirectory(_ context.Context, c acmeCall) (acmeReply, error) {
	return jsonReply(http.StatusOK, "", acme.Directory{
		NewNonce: c.url(acmeNewNonce), NewAccount: c.url(acmeNewAccount), NewOrder: c.url(acmeNewOrder),
		RevokeCert: c.url(acmeRevokeCert), KeyChange: c.url(acmeKeyChange), RenewalInfo: c.url(acmeRenewalInfo),
		Meta: acme.Meta{ExternalAccountRequired: true},
	})
}

// newNonce has the statuses of RFC 8555 section 7.2.
func newNonce(_ context.Context, c acmeCall) (acmeReply, error) {
	if c.request.Operation == logical.ReadOperation {
		return acmeReply{status: http.StatusNoContent}, nil
	}
	return acmeReply{status: http.StatusOK}, nil
}
