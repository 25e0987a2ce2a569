package pemfile

import (
	"encoding/base64"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/privatekey"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/pemtext"
)

const (
	maxBytes    = 256 << 10
	maxCRLBytes = 24 << 20 // About 300,000 entries, and inside the host's limit on a request.
	maxBlocks   = 16
)

// decodePublic is decode for text that must hold no private key, in or beside its blocks, whatever else is wrong with it.
func decodePublic(text string, limit int) ([]pemtext.Block, error) {
	// Only a CRL is longer than maxBytes, and searching all of one for a key would take seconds.
	if privatekey.In(text[:min(len(text), maxBytes)]) {
		return nil, errPrivateKey
	}
	return decode(text, limit)
}

// decode returns at least one block. It refuses a damaged one, since skipping it would drop a certificate from a chain.
// Bare base64 gives one block with no label.
func decode(text string, limit int) ([]pemtext.Block, error) {
	switch {
	case len(text) > limit:
		return nil, refusal.Invalid("this has %d bytes: send at most %d", len(text), limit)
	case strings.TrimSpace(text) == "":
		return nil, refusal.Invalid("this is empty: send the contents of a PEM file")
	case strings.Contains(text, "-\x00-\x00-"):
		return nil, errUTF16
	}
	blocks := pemtext.Blocks(text)
	if len(blocks) == 0 {
		return decodeBare(text)
	}
	for _, block := range blocks {
		if err := checkBlock(block); err != nil {
			return nil, err
		}
	}
	return blocks, nil
}

func checkBlock(block pemtext.Block) error {
	switch {
	case block.Label == "PKCS7":
		return errPKCS7
	case block.Encrypted:
		return refusal.Invalid("the key in block %d is encrypted: decrypt it with openssl pkey, and send the result", block.Number)
	case block.Number > maxBlocks:
		return refusal.Invalid("this holds more than %d PEM blocks: send only those that are needed", maxBlocks)
	case block.Damage != nil:
		return refusal.Invalid("%v", block.Damage)
	}
	return nameContainer(string(block.DER), false) // Windows's CA labels its chain as a CERTIFICATE.
}

func decodeBare(text string) ([]pemtext.Block, error) {
	const sequenceTag = 0x30
	der, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(string(pemtext.Tidy(text)), " ", ""))
	if err != nil || len(der) == 0 || der[0] != sequenceTag {
		return nil, nameFormat(text)
	}
	if err := nameContainer(string(der), false); err != nil {
		return nil, err
	}
	return []pemtext.Block{{Number: 1, DER: der}}, nil
}
