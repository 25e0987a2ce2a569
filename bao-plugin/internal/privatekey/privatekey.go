// Package privatekey recognizes a private key that was sent by mistake, so that it can be named and not repeated.
package privatekey

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"strings"
	"unicode"
)

var (
	marker = regexp.MustCompile(`(?i)(BEGIN|END)[ \t]+[A-Z0-9 ]{0,24}PRIVATE KEY[ A-Z]{0,6}-|PuTTY-User-Key-File`)

	// passwordBased is the arc 1.2.840.113549.1, under which 5 (PKCS #5) and 12 (PKCS #12) encrypt keys.
	passwordBased = []byte{0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01}
)

// The DER tags that tell a key from a certificate, a request or a CRL.
const (
	tagInteger  = 0x02
	tagOctets   = 0x04
	tagOID      = 0x06
	tagSequence = 0x30
)

// shortestKey is the length in the header of an Ed25519 key.
const shortestKey = 46

// shortestWord is the base64 of the 24 bytes that startsLikeKey needs.
const shortestWord = 32

// In reports whether text holds a private key, or the start of one: in PEM or as bare base64, encrypted or not.
func In(text string) bool {
	if hasMarker(text) {
		return true
	}
	for encoded := range strings.FieldsFuncSeq(strings.ReplaceAll(text, `\n`, "\n"), outsideBase64) {
		if len(encoded) < shortestWord {
			continue
		}
		start, _ := base64.StdEncoding.DecodeString(encoded[:min(len(encoded), 64)&^3]) // It has only base64's letters.
		if startsLikeKey(start) {
			return true
		}
	}
	return false
}

// hasMarker looks for a fixed part of the marker first. The expression alone would cost more than verifying a CSR.
func hasMarker(text string) bool {
	upper := strings.Map(asciiUpper, text)
	return (strings.Contains(upper, "PRIVATE ") || strings.Contains(upper, "PUTTY-")) && marker.MatchString(text)
}

// asciiUpper turns all that is not ASCII into a space, which is quicker on binary input than strings.ToUpper.
func asciiUpper(r rune) rune {
	if r > unicode.MaxASCII {
		return ' '
	}
	return unicode.ToUpper(r)
}

func outsideBase64(r rune) bool {
	return (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '+' && r != '/'
}

// startsLikeKey needs only the first 24 bytes of a file. A parser would miss a key that is cut short or encrypted.
func startsLikeKey(file []byte) bool {
	if bytes.HasPrefix(file, []byte("openssh-key-v1\x00")) || hasMarker(string(file)) {
		return true
	}
	body := enter(file, tagSequence)
	if version := enter(body, tagInteger); version != nil {
		// PKCS #1, #8 and #12 and SEC 1 start with a small version number. So can a part of a certificate or a
		// CRL that happens to start a line, but that is short or goes on otherwise.
		return file[1] >= shortestKey && body[1] == 1 && version[0] <= 3 &&
			(version[1] == tagInteger || version[1] == tagOctets || version[1] == tagSequence)
	}
	scheme, found := bytes.CutPrefix(enter(enter(body, tagSequence), tagOID), passwordBased)
	return found && len(scheme) > 0 && (scheme[0] == 5 || scheme[0] == 12)
}

// enter skips the header of a DER value that may be cut short. It returns nil for another tag.
func enter(der []byte, tag byte) []byte {
	if len(der) <= 4 || der[0] != tag || der[1] == 0x80 || der[1] > 0x82 {
		return nil
	}
	if der[1] < 0x80 {
		return der[2:]
	}
	return der[2+der[1]&0x7f:]
}
