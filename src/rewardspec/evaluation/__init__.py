"""What a policy earns, and what its episodes look like."""
