package clienttrust

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// staleAfter is the age of a CRL that shows that nothing refreshes it. The engine signs a new one after six hours.
const staleAfter = 48 * time.Hour

// Problems has a line for each of this machine's directories that needs a person. It asks no server.
func Problems(s *session.Session) (problems []string) {
	k, err := open(s)
	if err != nil {
		return nil // The check of the certificates, which have the same store, reports this.
	}
	trusts, unread := k.store.Trusts()
	for _, err := range unread {
		problems = append(problems, err.Error())
	}
	for _, trust := range trusts {
		if _, err := os.Stat(trust.Directory); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		err := checkCRLs(trust.Directory, time.Now())
		if err == nil && trust.ReloadOwed {
			err = errors.New("its --exec command failed")
		}
		if err != nil {
			problems = append(problems,
				fmt.Sprintf("the client CA in %s: %v: run `tenantctl cert renew`, and check that its timer is on", trust.Directory, err))
		}
	}
	return problems
}

func checkCRLs(dir string, now time.Time) error {
	text, err := os.ReadFile(filepath.Join(dir, CRLFile))
	if err != nil {
		return err
	}
	blocks := pemtext.Blocks(string(text))
	if len(blocks) == 0 {
		return errors.New("it has no CRL")
	}
	for _, block := range blocks {
		crl, err := x509.ParseRevocationList(block.DER)
		if err != nil {
			return fmt.Errorf("its CRL is damaged: %w", err)
		}
		if now.Sub(crl.ThisUpdate) > staleAfter {
			return fmt.Errorf("its CRL is from %s, and a server that checks it admits nobody after %s",
				crl.ThisUpdate.Format(time.DateOnly), crl.NextUpdate.Format(time.DateOnly))
		}
	}
	return nil
}
