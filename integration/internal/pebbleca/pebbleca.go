// Package pebbleca runs Pebble, Let's Encrypt's test CA, in the process of a test.
package pebbleca

import (
	"crypto/x509"
	"log"
	"net/http"
	"os"
	"reflect"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
)

// DirectoryPath is where Handler has the ACME directory.
const DirectoryPath = wfe.DirectoryPath

// Pebble validates every order at once, and really, and leaves nothing to chance. It reads these only from the environment.
func init() {
	for name, value := range map[string]string{
		"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_VA_ALWAYS_VALID": "0", "PEBBLE_AUTHZREUSE": "0", "PEBBLE_WFE_NONCEREJECT": "0",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
}

// CA is one Pebble. The caller serves its Handler over TLS.
type CA struct {
	Handler http.Handler
	Root    *x509.Certificate
	Store   *db.MemoryStore
}

// New makes a CA whose only resolver is dnsServer.
func New(logger *log.Logger, dnsServer string, needsEAB bool) CA {
	store := db.NewMemoryStore()
	signer := ca.New(logger, store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {}})
	validator := va.New(logger, 0, 0, false, dnsServer, store)
	front := wfe.New(logger, store, validator, signer, []string{"pebble.test"}, false, needsEAB, 0, 0)
	if os.Getenv("PEBBLE_AUTHZREUSE") == "0" {
		// At 0, Pebble still reuses one authorization in a hundred, and it takes no lower value from the environment.
		percent := reflect.ValueOf(&front).Elem().FieldByName("authzReusePercent")
		*(*int)(percent.Addr().UnsafePointer()) = -1
	}
	return CA{front.Handler(), signer.GetRootCert(0).Cert, store}
}
