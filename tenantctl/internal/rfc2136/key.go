// Package rfc2136 is a DNS client that signs what it sends, and believes only what is signed in return.
package rfc2136

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

var algorithms = []string{dns.HmacSHA1, dns.HmacSHA224, dns.HmacSHA256, dns.HmacSHA384, dns.HmacSHA512}

// Key is a TSIG key. Name and Algorithm may lack the final dot, and Secret is base64.
type Key struct{ Name, Algorithm, Secret string }

// String leaves the secret out, so that a key in a message gives nothing away.
func (k Key) String() string { return k.Name }

// Check says why the key cannot sign, if it cannot. Its errors quote no field, since a secret may have strayed into one.
func (k Key) Check() error {
	if _, ok := dns.IsDomainName(k.Name); !ok {
		return errors.New("the key's name is not a DNS name")
	}
	const choices = "hmac-sha256, hmac-sha384, hmac-sha512, hmac-sha224 or hmac-sha1"
	switch algorithm := dns.CanonicalName(k.Algorithm); {
	case k.Algorithm == "":
		return fmt.Errorf("the key has no algorithm: name one of %s", choices)
	case strings.HasPrefix(algorithm, "hmac-md5"):
		return fmt.Errorf("hmac-md5 is not supported: make a key with %s", choices)
	case !slices.Contains(algorithms, algorithm):
		return fmt.Errorf("the key's algorithm is unknown: it must be %s", choices)
	}
	if k.Secret == "" {
		return errors.New("the key has no secret")
	}
	if _, err := base64.StdEncoding.DecodeString(k.Secret); err != nil {
		return errors.New("the key's secret is not base64: copy it again, whole")
	}
	return nil
}
