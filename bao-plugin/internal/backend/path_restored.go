package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/certificates"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/servers"
)

// restoredPaths serves the notice of a restore.
type restoredPaths struct {
	servers   *servers.Tracker
	inventory *certificates.Inventory
}

func (p restoredPaths) routes() []route {
	return []route{{
		pattern:  "restored",
		name:     "restored",
		synopsis: "The notice that OpenBao was restored from a snapshot, or rebuilt.",
		help: "The engine makes the notice when a DNS server has seen changes that the mount lacks. " +
			"Mend what tenantctl doctor names, and then delete it.",
		operations: operations{
			logical.ReadOperation: {
				summary: "Read the notice, if there is one.",
				returns: fields{
					"noticed_at":  field(framework.TypeString, "When the engine learned of the loss, in RFC 3339."),
					"server":      field(framework.TypeString, "The DNS server that showed it."),
					"restored_to": field(framework.TypeString, "The mount has every change up to this time. May be empty."),
					"lost_until":  field(framework.TypeString, "Changes were lost at least up to this time. May be empty."),
					"crl_merged":  field(framework.TypeBool, "Whether a CRL has been merged in since the restore."),
				},
				handle: p.readRestored,
			},
			logical.DeleteOperation: {summary: "Dismiss the notice.", handle: p.dismissRestored},
		},
	}}
}

func (p restoredPaths) readRestored(ctx context.Context, _ *call) (*logical.Response, error) {
	notice, err := p.servers.LastRestore(ctx)
	if err != nil || !notice.IsOpen() {
		return nil, err
	}
	merged, err := p.inventory.Revocations().LastMerge(ctx)
	if err != nil {
		return nil, err
	}
	return &logical.Response{Data: map[string]any{
		"noticed_at":  timeText(notice.NoticedAt),
		"server":      notice.Server,
		"restored_to": timeText(notice.RestoredTo),
		"lost_until":  timeText(notice.LostUntil),
		"crl_merged":  notice.Precedes(merged),
	}}, nil
}

func (p restoredPaths) dismissRestored(ctx context.Context, _ *call) (*logical.Response, error) {
	return nil, p.servers.Dismiss(ctx)
}
