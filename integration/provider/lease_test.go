package provider_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// issuedCreds is an answer from creds.
type issuedCreds struct {
	LeaseID string `json:"lease_id"`
	Data    stack.Key
}

// watchCreds puts a proxy between the provider and the host. It returns a function that lists the leases so far.
// If ttl is not empty, it takes the place of the one that the provider asks creds for.
func (w *world) watchCreds(ttl string) func() []issuedCreds {
	host, err := url.Parse(w.site.Host.Addr)
	require.NoError(w.t, err)
	var mu sync.Mutex
	var issued []issuedCreds
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(host)
			if ttl != "" && strings.HasSuffix(r.In.URL.Path, "/creds") {
				body := fmt.Sprintf(`{"ttl": %q}`, ttl)
				r.Out.Body, r.Out.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
			}
		},
		ModifyResponse: func(response *http.Response) error {
			if !strings.HasSuffix(response.Request.URL.Path, "/creds") {
				return nil
			}
			body, err := io.ReadAll(response.Body)
			err = errors.Join(err, response.Body.Close())
			response.Body = io.NopCloser(bytes.NewReader(body))
			mu.Lock()
			defer mu.Unlock()
			issued = append(issued, issuedCreds{})
			return errors.Join(err, json.Unmarshal(body, &issued[len(issued)-1]))
		},
	})
	w.t.Cleanup(proxy.Close)
	w.env = append(w.env, "BAO_ADDR="+proxy.URL)
	return func() []issuedCreds {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(issued)
	}
}

func (w *world) lookUpLease(creds issuedCreds) (*stack.Response, error) {
	return w.site.Host.Root.Write(w.t.Context(), "sys/leases/lookup", stack.Fields{"lease_id": creds.LeaseID})
}

func (w *world) awaitRenewal(creds issuedCreds) {
	w.t.Helper()
	stacktest.Eventually(w.t, "a renewal", func() error {
		lease, err := w.lookUpLease(creds)
		if err == nil && lease.Text("last_renewal") == "" {
			return errors.New("not renewed yet")
		}
		return err
	})
}

// leftNothing requires that a lease is revoked, and that its secret is in none of the texts.
func (w *world) leftNothing(creds issuedCreds, texts ...string) {
	w.t.Helper()
	stacktest.Eventually(w.t, "the end of the lease", func() error {
		if _, err := w.lookUpLease(creds); stack.Status(err) != http.StatusBadRequest {
			return errors.Join(errors.New("the lease is still there"), err)
		}
		return nil
	})
	for _, text := range texts {
		require.False(w.t, strings.Contains(text, creds.Data.Secret), "the secret has leaked")
	}
}

// gate is terraform_data.gate, which holds an apply up for applyThroughGate. It saves an expression's value in the file reached.
func gate(after, expression string) string {
	return fmt.Sprintf(`resource "terraform_data" "gate" {
  depends_on = [%s]
  provisioner "local-exec" {
    command     = "echo \"$VALUE\" > part; mv part reached; while [ -e reached ]; do sleep 0.1; done"
    environment = { VALUE = "${%s}" }
  }
}
`, after, cmp.Or(expression, `""`))
}

// applyThroughGate calls meanwhile while the apply stands at the gate.
func (w *world) applyThroughGate(summary string, meanwhile func()) {
	w.t.Helper()
	var out string
	var applying sync.WaitGroup
	applying.Go(func() { out, _ = w.try("apply", "-auto-approve") })
	reached := filepath.Join(w.dir, "reached")
	stacktest.Eventually(w.t, "the gate", func() error {
		_, err := os.Stat(reached)
		return err
	})
	meanwhile()
	require.NoError(w.t, os.Remove(reached))
	applying.Wait()
	require.Contains(w.t, out, "Apply complete! Resources: "+summary)
}

func TestFiveHundredRecordSetsApplyUnderOneLease(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	issued := w.watchCreds("")
	w.declare(recordSet("many", "h${count.index}", "A", "count = 500\n ptr = true", "NET.${floor(count.index / 2)}"))
	began := time.Now()
	w.apply("500 added")
	t.Logf("the apply took %s", time.Since(began))
	require.Len(t, w.published(), 1000)
	require.Len(t, issued(), 1)
	w.leftNothing(issued()[0], w.state())
}

func TestTheProviderRenewsItsLeaseAndReplacesOneThatWasRevoked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	issued := w.watchCreds("9s")
	w.env = append(w.env, "TF_LOG=trace", "TF_LOG_PATH=log")
	w.declare(recordSet("first", "first", "TXT", "", "x"), gate("tenantzone_record_set.first", ""),
		recordSet("second", "second", "TXT", "depends_on = [terraform_data.gate]", "x"))
	w.applyThroughGate("3 added", func() {
		w.awaitRenewal(issued()[0])
		_, err := w.site.Host.Root.Write(t.Context(), "sys/leases/revoke", stack.Fields{"lease_id": issued()[0].LeaseID, "sync": true})
		require.NoError(t, err)
		w.awaitFeed()
	})
	w.zonesHold(`first.ZONE 300 TXT "x"`, `second.ZONE 300 TXT "x"`)
	require.Len(t, issued(), 2)
	require.Contains(t, w.read("log"), "ApplyResourceChange")
	for _, creds := range issued() {
		w.leftNothing(creds, w.state(), w.read("log"))
	}
}

func TestEphemeralCredsWorkAreRenewedAndAreRevoked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	issued := w.watchCreds("")
	w.env = append(w.env, "TF_LOG=trace", "TF_LOG_PATH=log")
	const key = "ephemeral.tenantzone_creds.ci"
	w.declare("ephemeral \"tenantzone_creds\" \"ci\" {\n ttl = \"9s\"\n names = [\"ci\"]\n}\n",
		gate("", fmt.Sprintf(`join(" ", [%[1]s.host, %[1]s.port, %[1]s.key_name, %[1]s.algorithm, %[1]s.secret])`, key)))
	w.applyThroughGate("1 added", func() {
		latest := issued()[len(issued())-1]
		given := latest.Data
		want := fmt.Sprintf("127.0.0.1 %d %s %s %s\n", w.server.Addr().Port(), given.Name, given.Algorithm, given.Secret)
		require.Equal(t, want, w.read("reached"))
		w.awaitRenewal(latest)
		client := tool.NSUpdate{Server: w.server.Addr(), Key: given, TCP: true}
		client.Apply(t, w.expand("zone ZONE"), w.expand("update add ci.ZONE 60 A NET.1"))
		require.Contains(t, client.Send(t, w.expand("zone ZONE"), w.expand("update add web.ZONE 60 A NET.1")), "REFUSED")
	})
	for _, creds := range issued() {
		w.leftNothing(creds, w.state(), w.read("log"))
	}
}
