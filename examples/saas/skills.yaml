- name: finance_query
  context_requirements:
    fiscal_year: {required: true, type: integer}
  # If the service ever answers for another tenant, the answer is withheld.
  result_guard:
    tenant_id: tenant_id

# Answered by the gateway, from the index of the caller's tenant.
- name: policy_search
  description: Search the company's policies
  search: {collection: policies}
