package signbench

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// inFlight is how many requests are under way at once.
const inFlight = 16

var client = &http.Client{
	Transport: &http.Transport{MaxIdleConnsPerHost: inFlight, DisableCompression: true},
	Timeout:   time.Minute,
}

// order is one request for a certificate, with a key and a name of its own.
type order struct {
	url, name string
	key       *ecdsa.PublicKey
	body      []byte
	// answer is the last one, and certificate the first that passed the check.
	answer, certificate []byte
}

// each calls do for 0 to n-1, inFlight at a time, until one fails.
func each(ctx context.Context, n int, do func(i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range inFlight {
		group.Go(func() error {
			for ctx.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= n {
					break
				}
				if err := do(i); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// newOrders makes n requests that the signer has not seen, all for its own tenant.
func (s *signer) newOrders(ctx context.Context, n int) ([]order, error) {
	return s.newOrdersAt(ctx, n, func(int) (string, string) { return s.url, zone })
}

// newOrdersAt is newOrders with a URL and a zone for each.
func (s *signer) newOrdersAt(ctx context.Context, n int, place func(i int) (url, zone string)) ([]order, error) {
	orders, first := make([]order, n), s.ordered
	s.ordered += n
	return orders, each(ctx, n, func(i int) error {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return err
		}
		url, zone := place(i)
		label := fmt.Sprintf("host-%d", first+i)
		name := label + "." + zone
		der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: name}}, key)
		if err != nil {
			return err
		}
		fields := s.naming(label)
		fields["csr"] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
		body, err := json.Marshal(fields)
		orders[i] = order{url: url, name: name, key: &key.PublicKey, body: body}
		return err
	})
}

// send returns how long the orders took. The answers are checked once the clock has stopped, as the check shares the
// host's cores.
func (s *signer) send(ctx context.Context, token string, orders []order) (time.Duration, error) {
	start := time.Now()
	err := each(ctx, len(orders), func(i int) error { return orders[i].send(ctx, token) })
	took := time.Since(start)
	if err != nil {
		return 0, err
	}
	return took, each(ctx, len(orders), func(i int) error { return s.check(&orders[i]) })
}

// sendNew is send for n new requests.
func (s *signer) sendNew(ctx context.Context, n int) (time.Duration, error) {
	orders, err := s.newOrders(ctx, n)
	if err != nil {
		return 0, err
	}
	return s.send(ctx, s.token, orders)
}

func (o *order) send(ctx context.Context, token string) (err error) {
	o.answer, err = call(ctx, http.MethodPut, o.url, token, o.body)
	return err
}

// call leaves the answer unparsed, so that the client takes as little as it can of the cores that it shares.
func call(ctx context.Context, method, url, token string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Vault-Token", token)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, answer)
	}
	return answer, err
}
