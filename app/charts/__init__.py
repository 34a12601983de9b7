"""Results as figures. Knows no Streamlit."""
