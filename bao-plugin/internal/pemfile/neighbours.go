package pemfile

import (
	"regexp"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// These are the formats that are sent in place of PEM, most of them by Windows. A request is JSON, so the client has
// replaced the bytes of a binary file that are not UTF-8. Such a file can be named, but not read.
var (
	// A SEQUENCE that starts with the version 3 (RFC 7292 section 4).
	pkcs12Start = regexp.MustCompile(`(?s)^0.{1,5}\x02\x01\x030`)
	// A SEQUENCE that starts with the OID of signed data, 1.2.840.113549.1.7.2 (RFC 2315 section 14).
	pkcs7Start = regexp.MustCompile(`(?s)^0.{1,5}\x06\x09\*.{4,5}\r\x01\x07\x02`)
	// A SEQUENCE with a length of several bytes.
	derStart = regexp.MustCompile(`^0[^\x00-\x7f]`)
	// ASCII in UTF-16, with the bytes in either order.
	utf16Start = regexp.MustCompile(`(?s)^.{0,3}([\t-~]\x00){4}`)
)

// nameContainer refuses the contents of a PEM block, or a binary file, if it is a container of certificates.
func nameContainer(contents string, binary bool) error {
	switch {
	case pkcs12Start.MatchString(contents):
		return refusal.Invalid("this is a PKCS #12 file (.pfx, .p12), which holds a private key: convert the binary file with " +
			"openssl pkcs12 -nokeys for its certificates, or with openssl pkcs12 -nodes for config/ca")
	case !pkcs7Start.MatchString(contents):
		return nil
	case binary:
		return refusal.Invalid("this is a PKCS #7 bundle (.p7b) in DER: convert it with openssl pkcs7 -inform der -print_certs")
	}
	return errPKCS7
}

var errPKCS7 = refusal.Invalid("this is a PKCS #7 bundle (.p7b): convert it with openssl pkcs7 -print_certs")

// nameFormat refuses a file that has no PEM block and is not base64.
func nameFormat(text string) error {
	if err := nameContainer(text, true); err != nil {
		return err
	}
	switch {
	case derStart.MatchString(text):
		return refusal.Invalid("this is binary DER (.cer, .crt, .crl), not PEM: convert DER with openssl x509 -inform der, " +
			"or for a CRL with openssl crl -inform der, or for a request with openssl req -inform der")
	case utf16Start.MatchString(text):
		return errUTF16
	}
	return refusal.Invalid("this is not PEM: send the contents of a PEM file (on the command line, put @ before the file's name)")
}

var errUTF16 = refusal.Invalid("this is UTF-16 text, as PowerShell's > writes it: save the file as UTF-8 or ASCII")
