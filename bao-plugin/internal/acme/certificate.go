package acme

import (
	"crypto/x509"
	"math/big"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
)

// Revocation reads the payload as a revocation (RFC 8555 section 7.6). Anyone could have made the certificate.
func (p Payload) Revocation() (*x509.Certificate, revocation.Reason, error) {
	var request struct {
		Certificate string            `json:"certificate"`
		Reason      revocation.Reason `json:"reason"`
	}
	if err := decode("the payload", p, &request); err != nil {
		return nil, 0, err
	}
	if _, err := revocation.ParseReason(request.Reason.String()); err != nil {
		return nil, 0, BadRevocationReason.Because("reason %s", err)
	}
	der, err := base64url.DecodeString(request.Certificate)
	var leaf *x509.Certificate
	if err == nil {
		leaf, err = x509.ParseCertificate(der)
	}
	if err != nil || leaf.IsCA {
		return nil, 0, Malformed.Because("certificate is not a server's certificate: send its DER in base64url, without padding")
	}
	return leaf, request.Reason, nil
}

// CertID names a certificate (RFC 9773 section 4.1).
type CertID struct {
	Serial    revocation.Serial
	authority string
}

// ParseCertID reads a CertID.
func ParseCertID(text string) (CertID, error) {
	const most = 200
	if first, second, _ := strings.Cut(text, "."); len(text) <= most {
		authority, authorityErr := base64url.DecodeString(strings.TrimRight(first, "="))
		serial, serialErr := base64url.DecodeString(strings.TrimRight(second, "="))
		if authorityErr == nil && serialErr == nil && len(authority) > 0 && len(serial) > 0 {
			return CertID{revocation.SerialOf(new(big.Int).SetBytes(serial)), string(authority)}, nil
		}
	}
	return CertID{}, Malformed.Because("this does not name a certificate: " +
		"join its authority key identifier and its serial number with a dot, each in base64url")
}

// Names reports whether id is that of a certificate.
func (id CertID) Names(leaf *x509.Certificate) bool {
	return id == CertID{revocation.SerialOf(leaf.SerialNumber), string(leaf.AuthorityKeyId)}
}

// RenewalInfo says when to renew (RFC 9773 section 4.2).
type RenewalInfo struct {
	Window struct {
		Start time.Time `json:"start"`
		End   time.Time `json:"end"`
	} `json:"suggestedWindow"`
}

// RenewFrom spreads renewals over the first half of the time that a certificate has left once it is due.
func RenewFrom(due time.Time, leaf *x509.Certificate) RenewalInfo {
	var info RenewalInfo
	info.Window.Start = due.UTC()
	info.Window.End = info.Window.Start.Add(max(leaf.NotAfter.Sub(due)/2, time.Second).Truncate(time.Second))
	return info
}

// RenewNow returns a window that is past, even for a client whose clock is behind.
func RenewNow(leaf *x509.Certificate) RenewalInfo {
	var info RenewalInfo
	info.Window.Start, info.Window.End = leaf.NotBefore.Add(-2*time.Hour), leaf.NotBefore.Add(-time.Hour)
	return info
}
