package signbench

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
)

// check wants a new certificate for an order's key and name the first time, and the same one from then on.
func (s *signer) check(o *order) error {
	var answer struct {
		Data struct {
			Certificate string `json:"certificate"`
			Reused      bool   `json:"reused"`
		} `json:"data"`
	}
	if err := json.Unmarshal(o.answer, &answer); err != nil {
		return fmt.Errorf("the answer for %s: %w", o.name, err)
	}
	block, _ := pem.Decode([]byte(answer.Data.Certificate))
	switch repeat := o.certificate != nil; {
	case block == nil:
		return fmt.Errorf("the answer for %s has no certificate", o.name)
	case answer.Data.Reused != repeat:
		return fmt.Errorf("the answer for %s has reused=%t", o.name, answer.Data.Reused)
	case repeat && !bytes.Equal(block.Bytes, o.certificate):
		return fmt.Errorf("the repeated request for %s got another certificate", o.name)
	case repeat:
		return nil
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err == nil {
		err = leaf.CheckSignatureFrom(s.issuer)
	}
	if err != nil {
		return fmt.Errorf("the certificate for %s: %w", o.name, err)
	}
	if !o.key.Equal(leaf.PublicKey) || !slices.Equal(leaf.DNSNames, []string{o.name}) {
		return fmt.Errorf("the certificate for %s is for another key or name: %v", o.name, leaf.DNSNames)
	}
	if _, seen := s.serials.LoadOrStore(hex.EncodeToString(leaf.SerialNumber.Bytes()), true); seen {
		return fmt.Errorf("the certificate for %s has the serial number of an earlier one", o.name)
	}
	o.certificate = block.Bytes
	return nil
}

// checkStored wants the mount to list every certificate that has passed the check. They must all be of its own tenant.
func (s *signer) checkStored(ctx context.Context) error {
	listed, err := s.operator.List(ctx, s.certs)
	if err != nil {
		return err
	}
	stored := make(map[string]bool, len(listed))
	for _, serial := range listed {
		stored[strings.ReplaceAll(serial, ":", "")] = true
	}
	for serial := range s.serials.Range {
		if text, _ := serial.(string); !stored[text] {
			return fmt.Errorf("%s returned certificate %s, and has not stored it", s.url, text)
		}
	}
	return nil
}
