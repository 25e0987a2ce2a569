package neighbourbench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// These are just under the default limits.
const (
	manyCertificates = 9990
	manyKeys         = 999
)

func signAndRevoke(_ context.Context, l *loudTenant) (step, error) {
	return func(ctx context.Context, _ int) error {
		answer, err := l.call(ctx, http.MethodPut, "sign", stack.Fields{"csr": l.csr, "labels": "api", "ttl": 3, "force": true})
		if err != nil {
			return err
		}
		var signed struct {
			Data struct {
				Serial string `json:"serial_number"`
			} `json:"data"`
		}
		if err := json.Unmarshal(answer, &signed); err != nil {
			return err
		}
		_, err = l.call(ctx, http.MethodPut, "self/revoke", stack.Fields{"serial_number": signed.Data.Serial})
		if err != nil && strings.Contains(err.Error(), "[not_found]") {
			return errRefused // After a stall the certificate has ended, and made room for another.
		}
		return err
	}, nil
}

// revokeAndFetchCRL has the CRL signed anew as often as it can.
func revokeAndFetchCRL(ctx context.Context, l *loudTenant) (step, error) {
	revoke, err := signAndRevoke(ctx, l)
	return func(ctx context.Context, n int) error {
		if err := revoke(ctx, n); err != nil {
			return err
		}
		return l.get(ctx, "crl")
	}, err
}

// longNames returns the most names that a key or a certificate may have, each of that many long labels.
func longNames(labels int) []string {
	names := make([]string, 100)
	for i := range names {
		names[i] = strings.Repeat(strings.Repeat("a", 60)+".", labels-1) + fmt.Sprintf("%060d", i)
	}
	return names
}

func keyPath(n int) string { return fmt.Sprint("self/keys/k", n) }

// largeKeys rotates one of many keys with long scopes, five times a second.
func largeKeys(ctx context.Context, l *loudTenant) (step, error) {
	scope := stack.Fields{"names": longNames(3)}
	err := fill(ctx, l.size(manyKeys), func(ctx context.Context, n int) error { return l.put(ctx, keyPath(n), scope) })
	return func(ctx context.Context, _ int) error {
		next := time.Now().Add(time.Second / 5)
		if err := l.put(ctx, keyPath(0)+"/rotate", stack.Fields{"overlap": 0}); err != nil {
			return err
		}
		return pause(ctx, time.Until(next))
	}, err
}

func rotateKeys(ctx context.Context, l *loudTenant) (step, error) {
	keys := l.size(mostWorkers)
	err := fill(ctx, keys, func(ctx context.Context, n int) error { return l.put(ctx, keyPath(n), nil) })
	return func(ctx context.Context, n int) error {
		return l.put(ctx, keyPath(n%keys)+"/rotate", stack.Fields{"overlap": 0})
	}, err
}

func (l *loudTenant) fillCertificates(ctx context.Context) error {
	return fill(ctx, l.size(manyCertificates), func(ctx context.Context, n int) error {
		return l.put(ctx, "sign", stack.Fields{"csr": l.csr, "labels": fmt.Sprint("n", n)})
	})
}

// emptyZone makes and deletes a child zone beside many certificates.
func emptyZone(ctx context.Context, l *loudTenant) (step, error) {
	return func(ctx context.Context, _ int) error {
		if err := l.put(ctx, zonePath(l.childZone(0)), nil); err != nil {
			return err
		}
		return l.remove(ctx, zonePath(l.childZone(0)))
	}, l.fillCertificates(ctx)
}

func listCertificates(ctx context.Context, l *loudTenant) (step, error) {
	return func(ctx context.Context, _ int) error { return l.get(ctx, "self/certs?list=true") }, l.fillCertificates(ctx)
}

// signFlood asks for large certificates that end at once, so that max_certs never stops it.
func signFlood(_ context.Context, l *loudTenant) (step, error) {
	request := stack.Fields{"csr": l.csr, "labels": longNames(1), "ttl": 1, "force": true}
	return func(ctx context.Context, _ int) error { return l.put(ctx, "sign", request) }, nil
}

func credsFlood(_ context.Context, l *loudTenant) (step, error) {
	return func(ctx context.Context, _ int) error { return l.put(ctx, "self/creds", nil) }, nil
}
