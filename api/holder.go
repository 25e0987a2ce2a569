package api

import "context"

// Hold adds a holder to one of the tenant's certificates, as [SignRequest.Holder] does, and returns how many it has.
func (t TenantClient) Hold(ctx context.Context, serial, holder string) (int, error) {
	type outcome struct {
		Holders int `json:"holders"`
	}
	result, err := post[outcome](ctx, t.root.below("certs").named(serial).below("hold"), map[string]string{"holder": holder})
	return result.Holders, err
}
