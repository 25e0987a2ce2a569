package pemfile

import (
	"encoding/base64"
	"regexp"
	"strings"
	"unicode"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/privatekey"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const (
	maxBytes    = 256 << 10
	maxCRLBytes = 24 << 20 // About 300,000 entries, and inside the host's limit on a request.
	maxBlocks   = 16
)

var (
	beginLine = regexp.MustCompile(`(?i)^-----BEGIN[ \t]+([A-Z0-9 #]{1,40})-----`)
	endLine   = regexp.MustCompile(`(?i)^-----END[ \t]+[A-Z0-9 #]{1,40}-----`)

	// Line breaks arrive as escapes when a file has been through JSON twice.
	escapedBreaks = strings.NewReplacer(`\n`, "", `\r`, "")
)

type block struct {
	number int    // From 1.
	label  string // In upper case, and empty for bare base64.
	der    []byte
}

// decodePublic is decode for text that must hold no private key, in or beside its blocks, whatever else is wrong with it.
func decodePublic(text string, most int) ([]block, error) {
	// Only a CRL is longer than maxBytes, and reading all of one for a key would take seconds.
	if privatekey.In(text[:min(len(text), maxBytes)]) {
		return nil, errPrivateKey
	}
	return decode(text, most)
}

// decode returns at least one block. encoding/pem is not used, because it skips a damaged or indented block in silence,
// which would drop a certificate from a chain.
func decode(text string, most int) ([]block, error) {
	switch {
	case len(text) > most:
		return nil, refusal.Invalid("this has %d bytes: send at most %d", len(text), most)
	case strings.TrimSpace(text) == "":
		return nil, refusal.Invalid("this is empty: send the contents of a PEM file")
	case strings.Contains(text, "-\x00-\x00-"):
		return nil, errUTF16
	}
	var blocks []block
	for rest := text; ; {
		dashes := strings.Index(rest, "-----")
		if dashes < 0 {
			break
		}
		// A BEGIN or END line can start only at the last five of a run of dashes.
		rest = rest[len(rest)-len(strings.TrimLeft(rest[dashes:], "-"))-len("-----"):]
		begin := beginLine.FindStringSubmatch(rest)
		if begin == nil {
			if endLine.MatchString(rest) {
				return nil, refusal.Invalid("PEM block %d has no BEGIN line: send the whole file", len(blocks)+1)
			}
			rest = rest[1:]
			continue
		}
		b := block{number: len(blocks) + 1, label: strings.ToUpper(begin[1])}
		var err error
		if rest, err = b.read(rest[len(begin[0]):]); err != nil {
			return nil, err
		}
		blocks = append(blocks, b)
	}
	if len(blocks) == 0 {
		return decodeBare(text)
	}
	return blocks, nil
}

// read fills the block from just after its BEGIN line, and returns what follows its END line.
func (b *block) read(text string) (rest string, err error) {
	length := max(strings.Index(text, "-----"), 0)
	end := endLine.FindString(text[length:])
	switch {
	case b.label == "PKCS7":
		return "", errPKCS7
	case b.label == "ENCRYPTED PRIVATE KEY", strings.Contains(text[:length], ",ENCRYPTED"): // RFC 1421 section 4.6.1.1
		return "", refusal.Invalid("the key in block %d is encrypted: decrypt it with openssl pkey, and send the result", b.number)
	case b.number > maxBlocks:
		return "", refusal.Invalid("this holds more than %d PEM blocks: send only those that are needed", maxBlocks)
	case end == "":
		return "", refusal.Invalid("PEM block %d has no END line: send the whole file", b.number)
	}
	if b.der, err = decodeBase64(text[:length]); err != nil {
		return "", refusal.Invalid("PEM block %d is damaged, as its body is not base64: copy the file again", b.number)
	}
	// Windows's CA labels its chain as a CERTIFICATE.
	return text[length+len(end):], nameContainer(string(b.der), false)
}

func decodeBare(text string) ([]block, error) {
	const sequenceTag = 0x30
	der, err := decodeBase64(text)
	if err != nil || len(der) == 0 || der[0] != sequenceTag {
		return nil, nameFormat(text)
	}
	if err := nameContainer(string(der), false); err != nil {
		return nil, err
	}
	return []block{{number: 1, der: der}}, nil
}

func decodeBase64(text string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '\ufeff' {
			return -1
		}
		return r
	}, escapedBreaks.Replace(text)))
}
