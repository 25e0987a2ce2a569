package neighbourbench

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/mholt/acmez/v3/acme"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// acmeFlood has one account order and finalize certificates.
func acmeFlood(ctx context.Context, l *loudTenant) (step, error) {
	client, err := l.turnOnACME(ctx)
	if err != nil {
		return nil, err
	}
	account, err := l.register(ctx, client)
	if err != nil {
		return nil, err
	}
	name := "www." + strings.TrimSuffix(l.Zone, ".")
	csr, err := newCSR(name)
	return func(ctx context.Context, _ int) error {
		order, err := client.NewOrder(ctx, account, acme.Order{Identifiers: []acme.Identifier{{Type: "dns", Value: name}}})
		if err == nil {
			_, err = client.FinalizeOrder(ctx, account, order, csr)
		}
		if problem, ok := errors.AsType[acme.Problem](err); ok && problem.Status == http.StatusTooManyRequests {
			return errRefused
		}
		return err
	}, err
}

// turnOnACME is the operator's part. ACME needs HTTPS, so a proxy stands before the host.
func (w *world) turnOnACME(ctx context.Context) (*acme.Client, error) {
	proxy, err := w.proxy()
	if err != nil {
		return nil, err
	}
	front := httptest.NewUnstartedServer(proxy)
	front.EnableHTTP2, front.Config.ErrorLog = true, proxy.ErrorLog
	front.StartTLS()
	w.closers = append(w.closers, front.Close)

	headers := stack.Fields{"allowed_response_headers": []string{"Replay-Nonce", "Link", "Location", "Retry-After"}}
	if _, err := w.site.Host.Root.Write(ctx, "sys/mounts/"+w.site.Mount+"/tune", headers); err != nil {
		return nil, err
	}
	base := front.URL + "/v1/" + w.site.Mount
	_, err = w.site.Operator.Write(ctx, "config", stack.Fields{"acme": true, "base_url": base})
	return &acme.Client{Directory: base + "/acme/directory", HTTPClient: front.Client()}, err
}

func (l *loudTenant) register(ctx context.Context, client *acme.Client) (acme.Account, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return acme.Account{}, err
	}
	account := acme.Account{PrivateKey: key}
	binding, err := l.Write(ctx, "self/acme-eab", nil)
	if err != nil {
		return account, err
	}
	if err := account.SetExternalAccountBinding(ctx, client, acme.EAB{KeyID: binding.Text("id"), MACKey: binding.Text("key")}); err != nil {
		return account, err
	}
	return client.NewAccount(ctx, account)
}
