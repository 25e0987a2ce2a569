// Package pemtext reads and writes PEM. The decoding is that of encoding/pem and crypto/x509. This package only undoes what
// pasting does to a file, and reports the damaged blocks that encoding/pem would skip. No error repeats the input.
package pemtext

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const beginMark, endMark = "-----BEGIN ", "-----END "

var (
	boundary = regexp.MustCompile(`-----(?i:(BEGIN|END)[ \t]+([A-Z0-9 #]{1,40}))-----`)
	endLine  = regexp.MustCompile(`\n-----END [A-Z0-9 #]*-----`)

	// Line breaks arrive as escapes when a file has been through JSON twice.
	lineBreaks = strings.NewReplacer("\r", "\n", `\n`, "\n", `\r`, "\n")
)

// Tidy lays text out as encoding/pem needs it: each BEGIN and END in upper case on a line of its own, with no indentation
// and no blank lines. Give its result to tls.X509KeyPair or x509.CertPool.AppendCertsFromPEM.
func Tidy(text string) []byte {
	var label string
	text = boundary.ReplaceAllStringFunc(text, func(line string) string {
		parts := boundary.FindStringSubmatch(strings.ToUpper(line))
		if parts[1] == "END" {
			return "\n" + endMark + label + "-----\n" // encoding/pem wants the label of the BEGIN line again.
		}
		label = parts[2]
		return "\n" + beginMark + label + "-----\n"
	})
	var tidy []byte
	for line := range strings.Lines(lineBreaks.Replace(text)) {
		words := strings.FieldsFunc(line, isBlank)
		if len(words) > 0 {
			tidy = append(tidy, strings.Join(words, " ")+"\n"...)
		}
	}
	return tidy
}

// isBlank includes the byte order mark, which files that were joined have in the middle.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// Block is one PEM block, whole or damaged.
type Block struct {
	Number    int    // Counted from 1.
	Label     string // In upper case.
	DER       []byte
	Encrypted bool
	Damage    error // Why there is no DER, or nil.
}

// Blocks returns every block in text, and ignores the text around them.
func Blocks(text string) []Block {
	var blocks []Block
	// The text is cut before each BEGIN line, so that pem.Decode has no later block to skip to.
	for i, piece := range strings.Split("\n"+string(Tidy(text)), "\n"+beginMark) {
		piece += "\n"
		firstLine, _, _ := strings.Cut(piece, "\n")
		label, isBoundary := strings.CutSuffix(firstLine, "-----")
		ends := len(endLine.FindAllStringIndex(piece, 2))
		if i > 0 && isBoundary {
			blocks = append(blocks, decode(len(blocks)+1, label, piece))
			ends--
		}
		if ends > 0 {
			number := len(blocks) + 1
			blocks = append(blocks,
				Block{Number: number, Damage: fmt.Errorf("PEM block %d has no BEGIN line: send the whole file", number)})
		}
	}
	return blocks
}

// decode reads the block whose text starts with its label.
func decode(number int, label, text string) Block {
	body, _, ended := strings.Cut(text, "\n"+endMark)
	block := Block{Number: number, Label: label}
	block.Encrypted = label == "ENCRYPTED PRIVATE KEY" || strings.Contains(body, ",ENCRYPTED") // RFC 1421 section 4.6.1.1
	decoded, _ := pem.Decode([]byte(beginMark + text))
	switch {
	case !ended:
		block.Damage = fmt.Errorf("PEM block %d has no END line: send the whole file", number)
	case decoded == nil:
		block.Damage = fmt.Errorf("PEM block %d is damaged, as its body is not base64: copy the file again", number)
	default:
		block.DER = decoded.Bytes
	}
	return block
}

// Certificates returns at least one certificate. Like crypto/tls, it passes over blocks that are not whole certificate blocks.
func Certificates(text string) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for _, block := range Blocks(text) {
		if block.Label != "CERTIFICATE" || block.Damage != nil {
			continue
		}
		cert, err := x509.ParseCertificate(block.DER)
		if err != nil {
			return nil, fmt.Errorf("certificate %d is damaged: %w", len(certs)+1, err)
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 {
		return nil, errors.New("it holds no certificate in PEM")
	}
	return certs, nil
}

// Encode returns one block, with a final newline.
func Encode(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}
