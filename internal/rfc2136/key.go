// Package rfc2136 is a DNS client that signs what it sends, and believes only what is signed in return.
package rfc2136

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"strings"

	"github.com/miekg/dns"
)

// hashes has the algorithms that a key may have.
var hashes = map[string]func() hash.Hash{
	dns.HmacSHA1: sha1.New, dns.HmacSHA224: sha256.New224, dns.HmacSHA256: sha256.New,
	dns.HmacSHA384: sha512.New384, dns.HmacSHA512: sha512.New,
}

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
	case hashes[algorithm] == nil:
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
