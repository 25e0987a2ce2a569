package site

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/textfile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/privatefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// planCredentials gives a secret ID to an AppRole that has none. It asks OpenBao, and not the directory, so that files
// which were handed over are not made again.
func (p *planner) planCredentials(ctx context.Context, tenant declaration.Object, l *login) error {
	if p.Credentials == "" {
		return nil
	}
	if l.role != nil {
		hasOne, err := p.hasSecretID(ctx, l)
		if err != nil || hasOne {
			return err
		}
	}
	base := filepath.Join(p.Credentials, tenant.Name)
	roleFile, secretFile := base+".role-id", base+".secret-id"
	_, err := os.Lstat(secretFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Usage("--credentials: %w", err)
	}
	if err == nil && !fileHasRoleID(roleFile, l.roleID) {
		p.refuseTenant(tenant, "%s is of another AppRole, and would be lost: move it away, or name another directory", secretFile)
	}

	run := func(ctx context.Context) error {
		if err := os.MkdirAll(p.Credentials, 0o700); err != nil {
			return err
		}
		// The files go first, so that OpenBao never has a secret ID that nobody knows.
		secretID := rand.Text() + rand.Text()
		if err := privatefile.Write(roleFile, l.roleID+"\n"); err != nil {
			return err
		}
		if err := privatefile.Write(secretFile, secretID+"\n"); err != nil {
			return err
		}
		return p.post(ctx, l.rolePath+"/custom-secret-id", map[string]string{"secret_id": secretID})
	}
	files := declaration.Fields{"role_id_file": declaration.Of(roleFile), "secret_id_file": declaration.Of(secretFile)}
	p.add(Step{Action: Create, Kind: KindCredentials, Name: l.name, Changes: changes(nil, files), run: run})
	return nil
}

func fileHasRoleID(path, roleID string) bool {
	saved, err := textfile.Read(path, 1024)
	return err == nil && strings.TrimSpace(saved) == roleID
}
