package pemtext_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/pemtext"
)

var (
	contents = []byte(strings.Repeat("contents", 20))
	clean    = pemtext.Encode("X509 CRL", contents)
)

func TestABlockReadsTheSameHoweverItWasPasted(t *testing.T) {
	for name, text := range map[string]string{
		"CRLF and BOM":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"indented":        "  " + strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"one line":        strings.ReplaceAll(clean, "\n", "\u00a0"),
		"escaped":         strings.ReplaceAll(clean, "\n", `\r\n`),
		"labels differ":   strings.Replace(clean, "END X509 CRL", "end crl", 1),
		"dashes in prose": "-----BEGIN here\n" + clean + "-----END of mail\n",
	} {
		require.Equal(t, []pemtext.Block{{Number: 1, Label: "X509 CRL", DER: contents}}, pemtext.Blocks(text), name)
	}
}

func TestADamagedBlockIsReportedAndTheNextIsStillRead(t *testing.T) {
	for cause, text := range map[string]string{
		"block 1 has no END line":   clean[:60] + "\n",
		"block 1 has no BEGIN line": clean[60:],
		"block 1 is damaged":        strings.Replace(clean, "Y29u", "Y!9u", 1),
	} {
		blocks := pemtext.Blocks(text + clean)
		require.Len(t, blocks, 2, cause)
		require.ErrorContains(t, blocks[0].Damage, cause)
		require.Equal(t, contents, blocks[1].DER)
	}
}

func FuzzABlockThatIsReadIsReadTheSameAgain(f *testing.F) {
	f.Add(clean + clean[:60])
	f.Fuzz(func(t *testing.T, text string) {
		for _, block := range pemtext.Blocks(text) {
			if block.Damage == nil {
				require.Equal(t, block.DER, pemtext.Blocks(pemtext.Encode("AGAIN", block.DER))[0].DER)
			}
		}
	})
}
