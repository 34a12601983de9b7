"""The dashboard's Streamlit settings, packaged so that they apply in any folder."""
