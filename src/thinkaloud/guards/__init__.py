"""What stands between thinking and acting. None of it needs PyTorch or knows a method.

guard            a user's guards, put together
patterns         regular expressions, in the normal form of text
acts, tree       which acts each thought stands for, learned from the data
understanding    a given thought in the agent's own words, or a refusal
grammar          the templates behind its plans
candidates, paraphrase
                 which of its plans a sentence in other words asks for
familiarity      which inputs are unlike the training data
profile          what these need of the data, as a checkpoint stores it
"""
