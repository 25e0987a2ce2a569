// Package pemfile reads certificates and certificate requests as people really send them: with any line ending, a byte
// order mark, indentation or text around the blocks, or as bare base64. It never repeats its input in an error.
package pemfile

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"strings"
	"unicode"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const (
	maxBytes  = 256 << 10
	maxBlocks = 16
)

var (
	beginLine = regexp.MustCompile(`(?i)^-----BEGIN[ \t]+([A-Z0-9 ]{1,40})-----`)
	endLine   = regexp.MustCompile(`(?i)^-----END[ \t]+[A-Z0-9 ]{1,40}-----`)

	// Line breaks arrive as escapes when a file has been through JSON twice.
	escapedBreaks = strings.NewReplacer(`\n`, "", `\r`, "")

	errPrivateKey = refusal.Invalid("this holds a private key, which must stay on its host: replace the key if others may have seen it, and send only the public part")
	errNotPEM     = refusal.Invalid("this is not PEM: send the contents of a PEM file (on the command line, put @ before the file's name; convert DER with openssl's -inform der)")
)

// Request reads exactly one certificate request. It does not check the signature.
func Request(text string) (*x509.CertificateRequest, error) {
	blocks, err := decode(text)
	if err != nil {
		return nil, err
	}
	if len(blocks) > 1 {
		return nil, refusal.Invalid("this holds %d PEM blocks: send one certificate request alone", len(blocks))
	}
	request, err := x509.ParseCertificateRequest(blocks[0])
	if err == nil {
		return request, nil
	}
	if _, err := x509.ParseCertificate(blocks[0]); err == nil {
		return nil, refusal.Invalid("this is a certificate, not a certificate request: make one with openssl req -new")
	}
	return nil, refusal.Invalid("this is not a well-formed certificate request (PKCS #10): make one with openssl req -new")
}

// Certificates reads one or more certificates.
func Certificates(text string) ([]*x509.Certificate, error) {
	blocks, err := decode(text)
	if err != nil {
		return nil, err
	}
	certs := make([]*x509.Certificate, len(blocks))
	for i, der := range blocks {
		if certs[i], err = x509.ParseCertificate(der); err == nil {
			continue
		}
		if _, err := x509.ParseCertificateRequest(der); err == nil {
			return nil, refusal.Invalid("block %d is a certificate request, not a certificate: have the site's CA sign it, and send the result", i+1)
		}
		return nil, refusal.Invalid("block %d is not a well-formed certificate (%v): check it with openssl x509 -text", i+1, err)
	}
	return certs, nil
}

// EncodeCertificate returns a certificate as PEM, with no final newline, as the built-in PKI does.
func EncodeCertificate(der []byte) string { return encode("CERTIFICATE", der) }

// EncodeRequest returns a certificate request as PEM, with no final newline.
func EncodeRequest(der []byte) string { return encode("CERTIFICATE REQUEST", der) }

func encode(label string, der []byte) string {
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der})))
}

// decode returns the contents of at least one block. encoding/pem is not used, because it skips a damaged or indented
// block in silence, which would drop a certificate from a chain.
func decode(text string) ([][]byte, error) {
	switch {
	case len(text) > maxBytes:
		return nil, refusal.Invalid("this has %d bytes: send at most %d", len(text), maxBytes)
	case strings.TrimSpace(text) == "":
		return nil, refusal.Invalid("this is empty: send the contents of a PEM file")
	case strings.Contains(text, "-\x00-\x00-"):
		return nil, refusal.Invalid("this is UTF-16 text: save the file as UTF-8 or ASCII")
	}
	var blocks [][]byte
	for rest := text; ; {
		dashes := strings.Index(rest, "-----")
		if dashes < 0 {
			break
		}
		rest = rest[dashes:]
		begin := beginLine.FindStringSubmatch(rest)
		if begin == nil {
			if endLine.MatchString(rest) {
				return nil, refusal.Invalid("PEM block %d has no BEGIN line: send the whole file", len(blocks)+1)
			}
			rest = rest[1:]
			continue
		}
		der, after, err := decodeBlock(strings.ToUpper(begin[1]), rest[len(begin[0]):], len(blocks)+1)
		if err != nil {
			return nil, err
		}
		blocks, rest = append(blocks, der), after
	}
	if len(blocks) == 0 {
		return decodeBare(text)
	}
	return blocks, nil
}

// decodeBlock reads from just after a BEGIN line to just after its END line.
func decodeBlock(label, text string, number int) (der []byte, rest string, err error) {
	switch {
	case strings.Contains(label, "PRIVATE KEY"):
		return nil, "", errPrivateKey
	case label == "PKCS7":
		return nil, "", refusal.Invalid("this is a PKCS #7 bundle: convert it with openssl pkcs7 -print_certs")
	case number > maxBlocks:
		return nil, "", refusal.Invalid("this holds more than %d PEM blocks: send only those that are needed", maxBlocks)
	}
	length := max(strings.Index(text, "-----"), 0)
	end := endLine.FindString(text[length:])
	if end == "" {
		return nil, "", refusal.Invalid("PEM block %d has no END line: send the whole file", number)
	}
	if der, err = decodeBase64(text[:length]); err != nil {
		return nil, "", refusal.Invalid("PEM block %d is damaged, as its body is not base64: copy the file again", number)
	}
	return der, text[length+len(end):], nil
}

func decodeBare(text string) ([][]byte, error) {
	const sequenceTag = 0x30
	der, err := decodeBase64(text)
	if err != nil || len(der) == 0 || der[0] != sequenceTag {
		return nil, errNotPEM
	}
	_, pkcs8 := x509.ParsePKCS8PrivateKey(der)
	_, pkcs1 := x509.ParsePKCS1PrivateKey(der)
	_, sec1 := x509.ParseECPrivateKey(der)
	if pkcs8 == nil || pkcs1 == nil || sec1 == nil {
		return nil, errPrivateKey
	}
	return [][]byte{der}, nil
}

func decodeBase64(text string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '\ufeff' {
			return -1
		}
		return r
	}, escapedBreaks.Replace(text)))
}
