"""What the Tenantzone DAGs share."""
