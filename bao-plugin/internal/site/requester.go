package site

// Requester is who asked for a certificate. It is for people to read, and decides nothing.
type Requester struct {
	// EntityID is empty for a token that has no entity, such as the root token.
	EntityID string `json:"entity_id,omitempty"`
	// Name is the entity's name at the time. With no entity it is "token:" and the token's display name.
	Name string `json:"name,omitempty"`
	// ACMEAccount is set if an account ordered the certificate. The other fields then say who got that account's credentials.
	ACMEAccount string `json:"acme_account,omitempty"`
}
