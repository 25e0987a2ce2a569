// Package goclient_test holds the types of the public Go client against the real engine.
package goclient_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/pem"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// wire is a proxy in front of the host. It keeps the last answer as it came, to compare it with what the client made of it.
type wire struct {
	*httptest.Server
	t     *testing.T
	mount string
	last  atomic.Pointer[[]byte]
	// sent says for each field of the types that were checked whether the engine has sent it. A key is like api.Pool.ttl.
	sent map[string]bool
}

func newWire(t *testing.T, site *stack.Site) *wire {
	target, err := url.Parse(site.Host.Addr)
	require.NoError(t, err)
	w := &wire{t: t, mount: site.Mount, sent: map[string]bool{}}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		original := response.Body
		defer original.Close()
		body, err := io.ReadAll(original)
		w.last.Store(&body)
		response.Body = io.NopCloser(bytes.NewReader(body))
		return err
	}
	w.Server = httptest.NewTLSServer(proxy)
	t.Cleanup(w.Close)
	return w
}

// client logs in by AppRole.
func (w *wire) client(login *stack.Login) *api.Client {
	caFile := filepath.Join(w.t.TempDir(), "ca.pem")
	require.NoError(w.t, stack.WriteFile(caFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.Certificate().Raw}))))
	client, err := api.New(api.Config{
		Addresses: []string{w.URL},
		Mount:     w.mount,
		CACert:    caFile,
		RoleID:    api.Secret{Text: login.RoleID},
		SecretID:  api.Secret{Text: login.SecretID},
	})
	require.NoError(w.t, err)
	return client
}

// check takes the results of the last call. It fails if the answer has a field that the result's type lacks.
func (w *wire) check(result any, err error) {
	w.t.Helper()
	require.NoError(w.t, err)
	data := w.object(*w.last.Load())["data"]
	goType := reflect.TypeOf(result)
	if goType.Kind() == reflect.Slice { // A listing describes its entries in a map.
		goType = reflect.MapOf(reflect.TypeFor[string](), goType.Elem())
		data = w.object(data)["key_info"]
	}
	w.expect(goType)
	w.compare(goType, data)
}

// checkRows is check for a listing whose type also has fields that only a read gives.
func (w *wire) checkRows(result any, err error) {
	w.t.Helper()
	require.NoError(w.t, err)
	data := w.object(w.object(*w.last.Load())["data"])
	w.compare(reflect.MapOf(reflect.TypeFor[string](), reflect.TypeOf(result).Elem()), data["key_info"])
}

// checkOnly is check for a call that returns one field of the answer.
func (w *wire) checkOnly(field string, err error) {
	w.t.Helper()
	require.NoError(w.t, err)
	data := w.object(w.object(*w.last.Load())["data"])
	assert.Equal(w.t, []string{field}, slices.Collect(maps.Keys(data)))
}

// expect enters the fields of a type, and of the types within it, in sent.
func (w *wire) expect(goType reflect.Type) {
	if goType.Kind() == reflect.Slice || goType.Kind() == reflect.Map || goType.Kind() == reflect.Pointer {
		w.expect(goType.Elem())
	}
	for name, fieldType := range jsonFields(goType) {
		key := goType.String() + "." + name
		if _, known := w.sent[key]; !known {
			w.sent[key] = false
			w.expect(fieldType)
		}
	}
}

func (w *wire) compare(goType reflect.Type, raw json.RawMessage) {
	w.t.Helper()
	fields := jsonFields(goType)
	switch {
	case goType.Kind() == reflect.Pointer:
		w.compare(goType.Elem(), raw)
	case goType.Kind() == reflect.Slice && goType.Elem().Kind() != reflect.Uint8: // Bytes are text in JSON.
		var items []json.RawMessage
		require.NoError(w.t, json.Unmarshal(raw, &items))
		for _, item := range items {
			w.compare(goType.Elem(), item)
		}
	case goType.Kind() == reflect.Map:
		for _, item := range w.object(raw) {
			w.compare(goType.Elem(), item)
		}
	case fields != nil:
		for name, value := range w.object(raw) {
			if assert.NotNil(w.t, fields[name], "the engine sends %q, which %s lacks", name, goType) {
				w.sent[goType.String()+"."+name] = true
				w.compare(fields[name], value)
			}
		}
	}
}

// checkAllSent fails for each field that no answer had. One answer is not enough to tell, since some depend on who asks.
func (w *wire) checkAllSent() {
	for field, sent := range w.sent {
		assert.True(w.t, sent, "the engine never sent %s", field)
	}
}

func (w *wire) object(raw json.RawMessage) (object map[string]json.RawMessage) {
	w.t.Helper()
	require.NoError(w.t, json.Unmarshal(raw, &object))
	return object
}

// jsonFields returns the fields of a struct by their names in JSON. It is nil for any other type, and for a time.
func jsonFields(goType reflect.Type) map[string]reflect.Type {
	if goType.Kind() != reflect.Struct || reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(goType) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.IsExported() && !field.Anonymous {
			fields[cmp.Or(name, field.Name)] = field.Type
		}
	}
	return fields
}
