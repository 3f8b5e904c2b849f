"""The joint experiment: does the spectrum of a trained counter predict the length at which it fails?"""
